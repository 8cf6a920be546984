package applications

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// ChallengeLife is how long a nonce may be used.
const ChallengeLife = 24 * time.Hour

const challengePrefix = "opence-apply-"

// Proof shows that an applicant holds a key: its signature of a nonce.
type Proof struct {
	Nonce     string
	Signature string // in hex or base64
}

// Challenge returns a nonce that only the given Discord user, or with "", only
// the command line, can use. It is a MAC, so handing one out stores nothing.
func (s *Applications) Challenge(ctx context.Context, discordID string) (string, error) {
	return s.challengeAt(ctx, discordID, s.now().Unix())
}

func (s *Applications) challengeAt(ctx context.Context, discordID string, issued int64) (string, error) {
	secret, err := store.Secret(ctx, s.store, store.ApplyState.Key("secret"))
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d\n%s", issued, discordID)
	return fmt.Sprintf("%s%d-%x", challengePrefix, issued, mac.Sum(nil)[:8]), nil
}

// ErrNotTheirNonce refuses a nonce that was made up, or made for another user.
var ErrNotTheirNonce = protocol.BadField("nonce",
	"is not one that this master gave to this user: ask for a new one, and sign that")

// CheckNonce refuses a nonce that is not this user's, or is too old.
func (s *Applications) CheckNonce(ctx context.Context, discordID, nonce string) error {
	when, _, _ := strings.Cut(strings.TrimPrefix(nonce, challengePrefix), "-")
	issued, _ := strconv.ParseInt(when, 10, 64) // a malformed nonce fails the comparison
	want, err := s.challengeAt(ctx, discordID, issued)
	switch {
	case err != nil:
		return err
	case !hmac.Equal([]byte(nonce), []byte(want)):
		return ErrNotTheirNonce
	case s.now().Sub(time.Unix(issued, 0)) > ChallengeLife:
		return protocol.BadField("nonce", "is over 24 hours old: ask for a new one, and sign that")
	}
	return nil
}

// CheckProof refuses a proof that doesn't show that the user holds key.
func (s *Applications) CheckProof(ctx context.Context, discordID string, key protocol.PublicKey, proof Proof) error {
	if err := s.CheckNonce(ctx, discordID, proof.Nonce); err != nil {
		return err
	}
	signature, valid := protocol.ParseProof(proof.Signature)
	switch {
	case !valid:
		return protocol.BadField("proof", "must be the 128 hex digits that halo --server --sign prints, or their base64")
	case !key.Verify([]byte(proof.Nonce), signature):
		return protocol.BadField("proof",
			"is not this key's signature of the nonce: run halo --server --sign again, with this nonce and this key")
	}
	return nil
}

// Prove returns the proof that the holder of key gives for a nonce.
func Prove(key protocol.SecretKey, nonce string) Proof {
	return Proof{Nonce: nonce, Signature: fmt.Sprintf("%x", key.Sign([]byte(nonce)))}
}
