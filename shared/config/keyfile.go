package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/opence-serverless/master/shared/protocol"
)

var seedLike = regexp.MustCompile(`[0-9a-fA-F]{30}[^/\\]*$`)

// LooksLikeKey reports whether text may be a secret key, even a mistyped one, and so must not be shown or stored.
func LooksLikeKey(text string) bool { return seedLike.MatchString(text) }

// ReadKey returns the key that MASTER_KEY gives or names. If that is a file
// which isn't there, the error is also os.ErrNotExist.
func (s *Settings) ReadKey() (protocol.SecretKey, error) {
	key, err := protocol.ParseKeyFile(s.Key)
	if err != nil {
		key, err = ReadKeyFile(s.Key)
	}
	switch {
	case err != nil && LooksLikeKey(s.Key):
		// A mistyped seed must not be shown, or used as a new file's name.
		return key, &Error{Key, "is neither a key file nor exactly 64 hex digits"}
	case err != nil:
		return key, fmt.Errorf("%w: %w", &Error{Key, "gives no key"}, err)
	}
	if !s.PublicKey.IsZero() && key.Public() != s.PublicKey {
		return key, &Error{Key, "is not the key of MASTER_PUBLIC_KEY"}
	}
	return key, nil
}

// ReadKeyFile reads a master's or a publisher's key file.
func ReadKeyFile(path string) (protocol.SecretKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return protocol.SecretKey{}, err
	}
	key, err := protocol.ParseKeyFile(string(text))
	if err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// WriteKeyFile writes a key to a new file. It never overwrites.
func WriteKeyFile(path string, key protocol.SecretKey) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never overwritten: name another file", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(key.KeyFile())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
