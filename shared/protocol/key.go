package protocol

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"filippo.io/edwards25519"
)

const keyPrefix = "ed25519:"

// PublicKey is an Ed25519 public key. Its text is "ed25519:" and 64 hex digits.
type PublicKey [ed25519.PublicKeySize]byte

// ParsePublicKey reads a key's text, in either case, and refuses a weak key.
// Its errors never repeat the text, which may be a secret pasted by mistake.
func ParsePublicKey(text string) (PublicKey, error) {
	var key PublicKey
	if err := key.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(text)))); err != nil {
		return PublicKey{}, err
	}
	if key.Weak() {
		return PublicKey{}, errors.New("the key is not a usable Ed25519 key: check that it was copied correctly, " +
			"or make a new key")
	}
	return key, nil
}

// Weak reports whether k is off the curve, or has a small order, which lets
// anyone forge its signatures.
func (k PublicKey) Weak() bool {
	point, err := new(edwards25519.Point).SetBytes(k[:])
	return err != nil || point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1
}

// ID returns the key's id.
func (k PublicKey) ID() KeyID {
	sum := sha256.Sum256(k[:])
	return KeyID(hex.EncodeToString(sum[:idSize]))
}

// Verify reports whether signature is the key's, over message.
func (k PublicKey) Verify(message, signature []byte) bool {
	return ed25519.Verify(k[:], message, signature)
}

// IsZero reports whether k is unset.
func (k PublicKey) IsZero() bool { return k == PublicKey{} }

func (k PublicKey) String() string { return keyPrefix + hex.EncodeToString(k[:]) }

// MarshalText implements encoding.TextMarshaler.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a stored key, and checks only its form. A key from
// outside goes through ParsePublicKey.
func (k *PublicKey) UnmarshalText(text []byte) error {
	if number, prefixed := strings.CutPrefix(string(text), keyPrefix); !prefixed || !decodeHex(k[:], number) {
		return errors.New(`a public key is "ed25519:" followed by 64 hex digits`)
	}
	return nil
}

// SecretKey is an Ed25519 signing key. It prints as its public half.
type SecretKey struct{ key ed25519.PrivateKey }

// NewSecretKey returns the key with the given seed.
func NewSecretKey(seed [ed25519.SeedSize]byte) SecretKey {
	return SecretKey{ed25519.NewKeyFromSeed(seed[:])}
}

// GenerateKey returns a random key.
func GenerateKey() SecretKey {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return NewSecretKey(seed)
}

// Public returns the key's public half.
func (k SecretKey) Public() PublicKey { return PublicKey(k.key[ed25519.SeedSize:]) }

// Sign returns the key's signature of message.
func (k SecretKey) Sign(message []byte) []byte { return ed25519.Sign(k.key, message) }

func (k SecretKey) String() string { return "secret key of " + k.Public().String() }

const idSize = 8

type (
	// KeyID names a public key, in 16 hex digits.
	KeyID string
	// Instance is the operator's name for one server process.
	Instance string
	// ServerID names an instance under a key, in 16 hex digits.
	ServerID string
	// PublisherID names a publisher: "p_" and up to 32 of a-z and 0-9.
	PublisherID string
	// ApplicationID names an application: "a_" and up to 32 of a-z and 0-9.
	ApplicationID string
)

// NewServerID derives a server's id. The key id is hashed as text.
func NewServerID(key KeyID, instance Instance) ServerID {
	sum := sha256.Sum256([]byte(string(key) + string(instance)))
	return ServerID(hex.EncodeToString(sum[:idSize]))
}

// NewPublisherID returns a random publisher id.
func NewPublisherID() PublisherID { return PublisherID("p_" + randomName()) }

// NewApplicationID returns a random application id.
func NewApplicationID() ApplicationID { return ApplicationID("a_" + randomName()) }

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// Valid reports whether id has the right form.
func (id KeyID) Valid() bool { return madeOf(string(id), hexDigits, 2*idSize, 2*idSize) }

// Valid reports whether id has the right form.
func (id ServerID) Valid() bool { return KeyID(id).Valid() }

// Valid reports whether id has the right form.
func (id PublisherID) Valid() bool { return validName(string(id), "p_") }

// Valid reports whether id has the right form.
func (id ApplicationID) Valid() bool { return validName(string(id), "a_") }

// Valid reports whether i has the right form.
func (i Instance) Valid() bool {
	return madeOf(string(i), alphanumeric+"-_", 1, 32) && i[0] != '-' && i[0] != '_'
}

func validName(id, prefix string) bool {
	name, prefixed := strings.CutPrefix(id, prefix)
	return prefixed && madeOf(name, alphanumeric, 1, 32)
}

// raw returns the id as binary formats carry it. An invalid id gives zeros.
func (id KeyID) raw() []byte {
	raw := make([]byte, idSize)
	decodeHex(raw, string(id))
	return raw
}

// Nonce is 16 bytes that are used once, in a request or a round of probes.
type Nonce [16]byte

// NewNonce returns a random nonce.
func NewNonce() (n Nonce) {
	rand.Read(n[:])
	return n
}

func (n Nonce) String() string { return hex.EncodeToString(n[:]) }
