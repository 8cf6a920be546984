package protocol

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// lines yields each line's number and its text without any comment. It skips lines that leave no text.
func lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, line := range strings.Split(lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")), "\n") {
			line, _, _ = strings.Cut(line, "#")
			line = strings.TrimSpace(line)
			if line != "" && !yield(i+1, line) {
				return
			}
		}
	}
}

// ParseKeyFile reads a key file: one line of 64 hex digits, among comments.
func ParseKeyFile(text string) (SecretKey, error) {
	var seed [ed25519.SeedSize]byte
	found := false
	for number, line := range lines(text) {
		line = strings.ToLower(line)
		switch {
		case strings.Contains(line, keyPrefix):
			return SecretKey{}, fmt.Errorf("line %d is a public key, but a key file must hold the secret key", number)
		case found:
			return SecretKey{}, fmt.Errorf("line %d comes after the key, but a key file holds only one key; "+
				"start a comment with #", number)
		case !decodeHex(seed[:], line):
			return SecretKey{}, fmt.Errorf("line %d is not 64 hex digits of plain UTF-8 text", number)
		}
		found = true
	}
	if !found {
		return SecretKey{}, errors.New("there is no key in it: a key file has one line of 64 hex digits")
	}
	return NewSecretKey(seed), nil
}

// KeyFile returns the text of the key's file.
func (k SecretKey) KeyFile() string {
	return fmt.Sprintf("# An OpenCE secret key. Keep it private, and keep a copy.\n# public key: %s\n# key id: %s\n%x\n",
		k.Public(), k.Public().ID(), k.key.Seed())
}

// Master is one line of masters.txt: where a master is, and its pinned key.
type Master struct {
	URL string // with no trailing slash
	Key PublicKey
}

func (m Master) String() string { return m.URL + " " + m.Key.String() }

// ParseMaster reads the two halves of a line of masters.txt.
func ParseMaster(address, key string) (m Master, err error) {
	m.URL, err = ParseBaseURL(address)
	if err != nil {
		return Master{}, err
	}
	m.Key, err = ParsePublicKey(key)
	return m, err
}

// ParseMasters reads masters.txt. It returns every line, though the game uses
// the first four.
func ParseMasters(text string) ([]Master, error) {
	var masters []Master
	for number, line := range lines(text) {
		fields := strings.Fields(line)
		if len(fields) != 2 {
			return nil, fmt.Errorf("line %d is not a URL, a space and a public key, in plain UTF-8 text", number)
		}
		master, err := ParseMaster(fields[0], fields[1])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		masters = append(masters, master)
	}
	return masters, nil
}

// ParseBaseURL checks a master's URL, and returns it with no trailing slash.
func ParseBaseURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("a master's URL looks like https://master.example.org, with a path at most")
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/"), nil
}
