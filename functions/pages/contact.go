package pages

import (
	"net/mail"
	"net/url"
	"slices"
	"strings"
)

// contact is a setting of free text, which is linked if all of it is a URL or an e-mail address.
type contact struct{ Text, Link string }

func newContact(text string) contact {
	u, err := url.Parse(text)
	if err == nil && !strings.Contains(text, " ") && slices.Contains([]string{"https", "http", "mailto"}, u.Scheme) {
		return contact{Text: text, Link: text}
	}
	if address, err := mail.ParseAddress(text); err == nil && strings.Contains(address.Address, ".") {
		return contact{Text: text, Link: "mailto:" + address.Address}
	}
	return contact{Text: text}
}
