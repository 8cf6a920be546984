package sessions

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Token is the secret of a link or a session: 256 random bits, in hex.
type Token string

const tokenBytes = 32

func newToken() Token {
	secret := make([]byte, tokenBytes)
	rand.Read(secret)
	return Token(hex.EncodeToString(secret))
}

// Valid reports whether t has the right form.
func (t Token) Valid() bool { return isHex(string(t), 2*tokenBytes) }

func (t Token) hash() string {
	sum := sha256.Sum256([]byte(t))
	return hex.EncodeToString(sum[:])
}

// ID names a session in public. It is the beginning of its token's hash.
type ID string

const idLength = 12

// Valid reports whether id has the right form.
func (id ID) Valid() bool { return isHex(string(id), idLength) }

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}
