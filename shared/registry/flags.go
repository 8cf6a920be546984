package registry

import (
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Flags are what admins have said of one server. Times are Unix seconds.
type Flags struct {
	Hidden      bool   `json:"hidden,omitempty"`
	HiddenSince int64  `json:"hidden_since,omitempty"`
	HiddenUntil int64  `json:"hidden_until,omitempty"` // 0 if only an admin ends the hide
	Reason      string `json:"reason,omitempty"`
	// What the server showed when it was hidden. The hide covers the publisher's other servers that show either.
	Name    string         `json:"name,omitempty"`
	HostKey protocol.KeyID `json:"host_key_id,omitempty"`

	Trusted  bool `json:"trusted,omitempty"`
	Unranked bool `json:"unranked,omitempty"` // listed, but left out of the rankings
}

// Any reports whether the server is flagged at all.
func (f Flags) Any() bool { return f.Hidden || f.Trusted || f.Unranked }

// At returns the flags as they stand at the given time: without the hide, if its time is up.
func (f Flags) At(now time.Time) Flags {
	if hasEnded(f.HiddenUntil, now) {
		return f.withoutHide()
	}
	return f
}

func (f Flags) withoutHide() Flags { return Flags{Trusted: f.Trusted, Unranked: f.Unranked} }

// hasEnded reports whether a timer has run out. 0 is no timer.
func hasEnded(until int64, now time.Time) bool { return until != 0 && now.Unix() >= until }

// FormatTime writes the end of a timer for people to read.
func FormatTime(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04 UTC") }
