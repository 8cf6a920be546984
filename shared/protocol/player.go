package protocol

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/url"
	"strconv"
)

// Purpose is what a player signs a request for. One purpose's signature is no good for another.
type Purpose struct {
	label string
	skew  int64 // seconds
}

// The purposes.
var (
	ToLink    = Purpose{"opence-link-1", 600}
	ToGetPass = Purpose{"opence-pass-get-1", MaxSkew}
)

// PlayerRequest is the signed query of a player's request.
type PlayerRequest struct {
	Key       PublicKey
	Time      int64
	Signature [ed25519.SignatureSize]byte
}

func (p Purpose) signedString(master KeyID, r PlayerRequest) []byte {
	return fmt.Appendf(nil, "%s\n%s\n%x\n%d", p.label, master, r.Key[:], r.Time)
}

// Sign returns a player's request to a master.
func (p Purpose) Sign(player SecretKey, master KeyID, time int64) PlayerRequest {
	r := PlayerRequest{Key: player.Public(), Time: time}
	copy(r.Signature[:], player.Sign(p.signedString(master, r)))
	return r
}

// Verify reads a query, and checks its form, its time and its signature, in that order.
func (p Purpose) Verify(query url.Values, master KeyID, now int64) (PlayerRequest, error) {
	single := func(name string) string {
		if len(query[name]) != 1 {
			return ""
		}
		return query[name][0]
	}
	var r PlayerRequest
	var validTime bool
	r.Time, validTime = parseTime(single("ts"))
	switch {
	case !validTime || !decodeHex(r.Key[:], single("key")) || !decodeHex(r.Signature[:], single("sig")):
		return PlayerRequest{}, Refuse(CodeBadSignature,
			"the query must have key (64 hex digits), ts (Unix seconds) and sig (128 hex digits), once each")
	case r.Key.Weak():
		return PlayerRequest{}, Refuse(CodeBadSignature,
			"the player's key has a small order or is no curve point: make a new key")
	case !Within(r.Time, now, p.skew):
		return PlayerRequest{}, Refuse(CodeClock,
			"the request's time is %+d s from the master's, and may be %d s off: check this machine's clock",
			r.Time-now, p.skew)
	case !r.Key.Verify(p.signedString(master, r), r.Signature[:]):
		return PlayerRequest{}, Refuse(CodeBadSignature,
			"the signature does not verify: check that masters.txt pins this master's key, id %s", master)
	}
	return r, nil
}

// Query returns the request as the game sends it.
func (r PlayerRequest) Query() string {
	return fmt.Sprintf("key=%x&ts=%d&sig=%x", r.Key[:], r.Time, r.Signature[:])
}

// Code returns what the game and the link page both show, for the player to compare.
func (r PlayerRequest) Code() string {
	sum := sha256.Sum256(strconv.AppendInt(r.Key[:], r.Time, 10))
	code := base32.StdEncoding.EncodeToString(sum[:])
	return code[:3] + "-" + code[3:6]
}
