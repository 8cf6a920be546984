package protocol

import (
	"crypto/sha256"
	"fmt"

	"filippo.io/edwards25519"
)

// JoinLink returns the link that opens the game, or "" if it has a password or has closed.
// Whoever holds the link can join, and some builds keep it from run to run, so it must never be stored.
func (l Listing) JoinLink() string {
	host, err := new(edwards25519.Point).SetBytes(l.HostKey[:])
	if err != nil || l.Flags.Has(FlagPassword) || l.Flags.Has(FlagClosed) {
		return ""
	}
	sum := sha256.Sum256(host.BytesMontgomery()) // the key's X25519 form
	return fmt.Sprintf("halo://join/%x%x", sum[:16], l.Token)
}
