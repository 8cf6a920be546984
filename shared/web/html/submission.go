package html

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
)

// PageField is the name of a form's hidden field that holds a NewPageID.
const PageField = "page_id"

// NewPageID returns a random id for one showing of a page. It lets a handler tell a form
// that was sent twice, as by a double click, from the same text typed into a newer page.
func NewPageID() string { return rand.Text() }

// SubmissionID returns an id that two posts share only if they are the same form, from the same
// showing of its page, with the same text. It reveals nothing of the form.
func SubmissionID(path string, form url.Values) string {
	sum := sha256.Sum256([]byte(path + "?" + form.Encode()))
	return hex.EncodeToString(sum[:])
}
