package admin

import (
	"crypto/sha256"
	"fmt"

	"github.com/opence-serverless/master/shared/protocol"
)

// fingerprint returns a short hash of state, which must hold no pointer.
func fingerprint[T any](state T) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", state))
	return fmt.Sprintf("%x", sum[:8])
}

// checkUnchanged refuses a form whose page showed another fingerprint than the
// present one, so that nobody overrules a decision that they haven't seen.
func (req *request) checkUnchanged(what, present string) error {
	if req.field(seenField) != present {
		return protocol.Refuse(protocol.CodeConflict,
			"%s has changed since you opened the page, so nothing was done. This is how it stands now", what)
	}
	return nil
}
