package protocol

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// The headers of a signed body.
const (
	HeaderSignature     = "Signature"
	HeaderSignatureKey  = "Signature-Key"
	HeaderSignatureTime = "Signature-Time"
)

const signaturePrefix = "ed25519="

// SignBody returns the Signature header for body.
func SignBody(key SecretKey, body []byte) string {
	return signaturePrefix + base64.StdEncoding.EncodeToString(key.Sign(body))
}

// ETag returns the ETag header for body.
func ETag(body []byte) string {
	sum := sha256.Sum256(body)
	return `"` + hex.EncodeToString(sum[:idSize]) + `"`
}

// VerifyBody checks body against its Signature and Signature-Key headers.
func VerifyBody(key PublicKey, body []byte, signature, signatureKey string) error {
	encoded, prefixed := strings.CutPrefix(signature, signaturePrefix)
	decoded, valid := decodeSignature(encoded)
	switch {
	case !prefixed || !valid:
		return errors.New("the answer has no valid Signature header: is this a master's URL?")
	case KeyID(signatureKey) != key.ID():
		return fmt.Errorf("the answer is signed by key id %q, not by the expected key, %s",
			Sanitize(signatureKey, 2*idSize), key.ID())
	case !key.Verify(body, decoded):
		return errors.New("the answer's signature does not verify: something changed it on the way")
	}
	return nil
}

// Check refuses an envelope that is not master's, or is not fresh.
func (e Envelope) Check(master KeyID, now int64) error {
	switch {
	case e.Protocol != Version:
		return fmt.Errorf("the answer is of protocol %d, not %d", e.Protocol, Version)
	case e.Master.KeyID != master:
		return fmt.Errorf("the answer names another master than %s", master)
	case !Within(e.Master.Time, now, MaxSkew):
		return fmt.Errorf("the answer's time is %+d s from this machine's: it is stale, or one of the two clocks is wrong",
			e.Master.Time-now)
	}
	return nil
}
