package applications

import (
	"regexp"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// People sometimes paste their secret key, the seed, where it doesn't belong. These patterns find it.
var (
	// PrefixedKey matches a public key. A one-line input may join --keygen's lines, so "key id" can follow at once.
	PrefixedKey = regexp.MustCompile(`(?i)ed25519 *:((?: *[0-9a-f]){64})(?:\b|key)`)
	// LongHex matches most of a seed, which is nearly as bad as all of it.
	LongHex = regexp.MustCompile(`(?i)(?:[0-9a-f] *){48,}`)
	// HalfSeed matches a seed that was cut to the length of a name.
	HalfSeed = regexp.MustCompile(`(?i)^[0-9a-f]{32}$`)

	hexLetter = regexp.MustCompile(`[A-Fa-f]`)
)

// WithoutKeys returns text with a dot for each public key.
func WithoutKeys(text string) string { return PrefixedKey.ReplaceAllString(text, ".") }

// MayContainSeed reports whether text has a long run of hex digits. A list of
// port numbers is such a run too, but it has spaces and hardly a letter.
func MayContainSeed(text string) bool {
	return slices.ContainsFunc(LongHex.FindAllString(text, -1), func(run string) bool {
		letters := len(hexLetter.FindAllString(run, -1))
		return letters >= 8 || slices.ContainsFunc(strings.Fields(run), func(word string) bool { return len(word) >= 24 })
	})
}

// checkNoSeed refuses a form that would have the master store a secret key.
func (f Form) checkNoSeed() error {
	const why = "has hex digits that may be a secret key, so the master has kept none of them"
	switch {
	case HalfSeed.MatchString(f.Name):
		return protocol.BadField("name", why)
	case MayContainSeed(WithoutKeys(strings.Join(strings.Fields(f.Note), " "))):
		return protocol.BadField("note", why)
	}
	return nil
}
