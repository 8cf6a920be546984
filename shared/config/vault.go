package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/safefile"
)

// Vault keeps the settings that are secret, or are known only once the master runs.
type Vault interface {
	// Get returns a setting, or "" if there is none.
	Get(ctx context.Context, name Name) (string, error)
	// Put stores a setting.
	Put(ctx context.Context, name Name, value string) error
}

// Folder is a Vault that has a file for each setting.
type Folder string

// Folder returns the vault of a master that runs on one machine: a folder beside its database.
func (s *Settings) Folder() Folder { return Folder(s.BesideDB(".secrets")) }

// WasStored reports whether a setting has ever been put here, even if it was removed afterwards.
func (f Folder) WasStored(name Name) bool {
	_, err := os.Stat(filepath.Join(string(f), string(name)))
	return err == nil
}

// Get implements Vault.
func (f Folder) Get(_ context.Context, name Name) (string, error) {
	value, err := os.ReadFile(filepath.Join(string(f), string(name)))
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(value)), err
}

// Put implements Vault.
func (f Folder) Put(_ context.Context, name Name, value string) error {
	folder := string(f)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	// The master's user owns its database, or if that is on DynamoDB, the folder that it runs in.
	model := strings.TrimSuffix(folder, ".secrets")
	if _, err := os.Stat(model); err != nil {
		model = filepath.Dir(folder)
	}
	if err := ShareOwner(folder, model); err != nil {
		_ = os.Remove(folder) // only if it is empty
		return err
	}
	return safefile.Replace(filepath.Join(folder, string(name)), func(file *os.File) error {
		_, err := file.WriteString(value + "\n")
		return errors.Join(err, ShareOwner(file.Name(), model))
	})
}

var seedLike = regexp.MustCompile(`[0-9a-fA-F]{30}[^/\\]*$`)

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
