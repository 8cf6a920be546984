package admin

import (
	"crypto/sha256"
	"fmt"

	"github.com/opence-serverless/master/shared/protocol"
)

// fingerprint digests a state that holds no pointer.
func fingerprint[T any](state T) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", state))
	return fmt.Sprintf("%x", sum[:8])
}

// unchanged refuses a form whose page showed another fingerprint than the
// present one, so that nobody overrules a decision that they haven't seen.
func (v *visit) unchanged(what, present string) error {
	if v.field(seenField) != present {
		return protocol.Refuse(protocol.CodeConflict,
			"%s has changed since you opened the page, so nothing was done. This is how it stands now", what)
	}
	return nil
}
