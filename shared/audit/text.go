package audit

import (
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// typography undoes what phones and word processors do to plain punctuation.
var typography = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "—", "-", "…", "...")

// PlainText returns typed text on one line, with single spaces and ASCII punctuation.
func PlainText(text string) string {
	return strings.Join(strings.Fields(typography.Replace(text)), " ")
}

// CleanReason tidies and checks an admin's reason, which the game will show.
func CleanReason(reason string) (string, error) {
	reason = PlainText(reason)
	switch {
	case !protocol.Printable(reason):
		return "", protocol.BadField("reason", "must be printable ASCII, which is all that the game shows")
	case len(reason) > protocol.MaxMessage:
		return "", protocol.BadField("reason", "has %d characters, and the game shows %d at most",
			len(reason), protocol.MaxMessage)
	}
	return reason, nil
}

// WithReason returns what happened, followed by the reason if there is one.
func WithReason(what, reason string) string {
	if reason == "" {
		return what
	}
	return what + ": " + reason
}
