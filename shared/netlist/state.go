package netlist

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Build describes a compiled list.
type Build struct {
	Time      int64  `json:"time"`
	Serial    uint64 `json:"serial,omitempty"` // once it is published
	Ranges    int    `json:"ranges"`
	Addresses int    `json:"addresses"`
	Content   blob   `json:"content,omitzero"`
}

// Exists reports whether there is such a build.
func (b Build) Exists() bool { return b.Time != 0 }

// ID names the build's addresses.
func (b Build) ID() string { return b.Content.Digest }

// State names the published build, and the newest one if that was not published.
type State struct {
	Current  Build `json:"current,omitzero"`
	Held     Build `json:"held,omitzero"`      // waits for an admin
	TooLarge Build `json:"too_large,omitzero"` // was not kept
}

var stateKey = store.Netlist.Key("state")

// Trouble says why the newest build is not the published one, or is "".
func (s State) Trouble() string {
	switch {
	case s.TooLarge.Exists():
		return fmt.Sprintf("the newest build is refused: it has %d ranges, and an answer holds %d; drop a source",
			s.TooLarge.Ranges, MaxRanges)
	case s.Held.Exists():
		return fmt.Sprintf("the newest build is held until an admin publishes it: it has %d addresses, "+
			"under half of the published %d", s.Held.Addresses, s.Current.Addresses)
	}
	return ""
}

// withPublished returns the state with b published. The serial follows the clock,
// so that it goes on rising after a wipe or a move.
func (s State) withPublished(b Build, now int64) State {
	b.Time, b.Serial = now, max(uint64(now), s.Current.Serial+1)
	return State{Current: b}
}

// afterBuild returns the state once b, which is not too large, has been built.
func (s State) afterBuild(b Build) State {
	switch {
	case b.ID() == s.Current.ID():
		s.Current.Content = b.Content
		return State{Current: s.Current}
	case 2*b.Addresses >= s.Current.Addresses:
		return s.withPublished(b, b.Time)
	case b.ID() == s.Held.ID():
		b.Time = s.Held.Time
	}
	return State{Current: s.Current, Held: b}
}

// PublishHeld publishes the held build, if it is still the one with the given id.
func (n *Netlist) PublishHeld(ctx context.Context, actor audit.Actor, id string) (outcome audit.Outcome, err error) {
	err = audit.Decide(ctx, n.store, n.now, actor, func(d *audit.Decision) error {
		state, err := store.Load[State](ctx, n.store, stateKey)
		switch held := state.Value.Held; {
		case err != nil:
			return err
		case !held.Exists():
			return protocol.Refuse(protocol.CodeConflict, "no build of the netlist is held")
		case held.ID() != id:
			return protocol.Refuse(protocol.CodeConflict, "the held build is now %s, of %d addresses: look at it again",
				held.ID(), held.Addresses)
		}
		before := state.Value.Current
		state.Value = state.Value.withPublished(state.Value.Held, d.Now.Unix())
		detail := fmt.Sprintf("%d addresses, in place of %d", state.Value.Current.Addresses, before.Addresses)
		d.Write(state.Put())
		d.Record("netlist-publish", id, detail)
		outcome = audit.Outcome{Changed: true, Summary: "published the held build: " + detail}
		return nil
	})
	return outcome, err
}
