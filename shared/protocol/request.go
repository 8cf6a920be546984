package protocol

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

const authScheme = "OpenCE-Ed25519"

// Request is what a signature covers, beside its time and nonce.
type Request struct {
	Master KeyID // of the master that it is sent to
	Method string
	Path   string // as on the request line, without the query
	Body   []byte
}

// Authorization is a signed request's header.
type Authorization struct {
	Key       KeyID
	Time      int64
	Nonce     Nonce
	Signature []byte
}

// SignedString returns the bytes that are signed for r.
func (r Request) SignedString(time int64, nonce Nonce) []byte {
	return fmt.Appendf(nil, "OpenCE-Master-v1\n%s\n%s\n%s\n%d\n%s\n%x",
		r.Master, r.Method, r.Path, time, nonce, sha256.Sum256(r.Body))
}

// Sign returns the header for r.
func (r Request) Sign(key SecretKey, time int64, nonce Nonce) Authorization {
	return Authorization{Key: key.Public().ID(), Time: time, Nonce: nonce, Signature: key.Sign(r.SignedString(time, nonce))}
}

// Verify checks that a is key's signature of r.
func (r Request) Verify(key PublicKey, a Authorization) error {
	if !key.Verify(r.SignedString(a.Time, a.Nonce), a.Signature) {
		return Refuse(CodeBadSignature,
			"the signature does not verify: check that masters.txt has this master's key, id %s", r.Master)
	}
	return nil
}

func (a Authorization) String() string {
	return fmt.Sprintf("%s keyid=%s, ts=%d, nonce=%s, sig=%s",
		authScheme, a.Key, a.Time, a.Nonce, base64.StdEncoding.EncodeToString(a.Signature))
}

// ParseAuthorization reads the header.
func ParseAuthorization(header string) (Authorization, error) {
	malformed := func(why string) error { return Refuse(CodeBadSignature, "the Authorization header %s", why) }
	if header == "" {
		return Authorization{}, malformed("is missing")
	}
	scheme, rest, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, authScheme) {
		return Authorization{}, malformed("must use the scheme " + authScheme)
	}
	const eachOnce = "must have keyid, ts, nonce and sig, once each"
	if strings.Count(rest, ",") != 3 {
		return Authorization{}, malformed(eachOnce)
	}
	var a Authorization
	seen := map[string]bool{}
	for parameter := range strings.SplitSeq(rest, ",") {
		name, value, _ := strings.Cut(strings.Trim(parameter, " \t"), "=")
		if seen[name] {
			return Authorization{}, malformed(eachOnce)
		}
		seen[name] = true
		var valid bool
		switch name {
		case "keyid":
			a.Key = KeyID(value)
			valid = a.Key.Valid()
		case "ts":
			a.Time, valid = parseTime(value)
		case "nonce":
			valid = decodeHex(a.Nonce[:], value)
		case "sig":
			a.Signature, valid = decodeSignature(value)
		default:
			return Authorization{}, malformed(eachOnce)
		}
		if !valid {
			return Authorization{}, malformed("has a malformed " + name)
		}
	}
	return a, nil
}

// CheckClock refuses a signed time that is over skew seconds from now.
func CheckClock(signed, now, skew int64) error {
	if !Within(signed, now, skew) {
		return Refuse(CodeClock,
			"the request's time is %+d s from the master's, and %d s are allowed: set this machine's clock", signed-now, skew)
	}
	return nil
}

func decodeSignature(text string) ([]byte, bool) {
	signature, err := base64.StdEncoding.Strict().DecodeString(text)
	return signature, err == nil && len(signature) == ed25519.SignatureSize
}

// ParseProof reads the signature in a proof of key, in hex or base64.
func ParseProof(text string) ([]byte, bool) {
	text = strings.TrimSpace(text)
	if signature := make([]byte, ed25519.SignatureSize); decodeHex(signature, strings.ToLower(text)) {
		return signature, true
	}
	return decodeSignature(text)
}
