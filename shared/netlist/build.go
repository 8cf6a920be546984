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
	Sources   int    `json:"sources,omitempty"` // how many had a copy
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
	// BeforeJump is how many addresses were published before the last held build that an admin published.
	BeforeJump int `json:"before_jump,omitempty"`
}

var stateKey = store.Netlist.Key("state")

// Trouble says why the newest build is not the published one, or is "".
func (s State) Trouble() string {
	switch {
	case s.TooLarge.Exists():
		return fmt.Sprintf("the newest build is refused: it has %d ranges, and the master can serve only %d; "+
			"remove a source",
			s.TooLarge.Ranges, MaxRanges)
	case s.Held.Exists():
		return fmt.Sprintf("the newest build is held until an admin publishes it: it has %d addresses, %s",
			s.Held.Addresses, s.WhyHeld(s.Held))
	}
	return ""
}

// withPublished returns the state with b published. The serial follows the clock,
// so that it goes on rising after a wipe or a move.
func (s State) withPublished(b Build, now int64) State {
	b.Time, b.Serial = now, max(uint64(now), s.Current.Serial+1)
	return State{Current: b, BeforeJump: s.BeforeJump}
}

// maxPlausible is a quarter of all IPv4 addresses. A list of more turns away players at home.
const maxPlausible = 1 << 30

// WhyHeld says why b needs an admin, or is "" if it can be published.
func (s State) WhyHeld(b Build) string {
	published := s.Current.Addresses
	returned := 2*b.Addresses >= s.BeforeJump && b.Addresses <= 2*s.BeforeJump
	gainedSource := s.Current.Sources > 0 && b.Sources > s.Current.Sources
	switch {
	case b.Addresses > maxPlausible && published <= maxPlausible:
		return "over a quarter of the internet"
	case published == 0, published > maxPlausible, s.BeforeJump > 0 && returned:
		return ""
	case 2*b.Addresses < published:
		return fmt.Sprintf("under half of the published %d", published)
	case b.Addresses > 2*published && !gainedSource:
		return fmt.Sprintf("over twice the published %d", published)
	}
	return ""
}

// afterBuild returns the state once b, which is not too large, has been built.
func (s State) afterBuild(b Build) State {
	switch {
	case b.ID() == s.Current.ID():
		s.Current.Content, s.Current.Sources = b.Content, b.Sources
		return State{Current: s.Current, BeforeJump: s.BeforeJump}
	case s.WhyHeld(b) == "":
		return s.withPublished(b, b.Time)
	case b.ID() == s.Held.ID():
		b.Time = s.Held.Time
	}
	return State{Current: s.Current, Held: b, BeforeJump: s.BeforeJump}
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
			return protocol.Refuse(protocol.CodeConflict, "a newer build is waiting now, %s, with %d addresses: "+
				"check that one before you publish it",
				held.ID(), held.Addresses)
		}
		before := state.Value.Current
		state.Value = state.Value.withPublished(state.Value.Held, d.Now.Unix())
		state.Value.BeforeJump = before.Addresses
		detail := fmt.Sprintf("%d addresses, in place of %d", state.Value.Current.Addresses, before.Addresses)
		d.Write(state.Put())
		d.Record("netlist-publish", id, detail)
		outcome = audit.Outcome{Changed: true, Summary: "published the held build: " + detail}
		return nil
	})
	return outcome, err
}

// MaxRanges is the most ranges that are published. They make 4.4 MB, which in
// base64 just fits the 6 MB of a Lambda function's answer.
const MaxRanges = 550_000

// build compiles the stored copies and the rules, and records the result. It
// returns the reason why the result was not published, or "".
func (n *Netlist) build(ctx context.Context) (unpublished string, err error) {
	err = store.Retry(ctx, func() error {
		status, err := n.Status(ctx)
		unpublished = status.whyNotReady()
		if err != nil || unpublished != "" {
			return err
		}
		listed, err := n.compile(ctx, status)
		if err != nil {
			return err
		}
		b := Build{Time: n.now().Unix(), Ranges: len(listed), Addresses: int(listed.size())}
		for _, source := range status.Sources {
			if source.Fetched != 0 {
				b.Sources++
			}
		}
		next := State{Current: status.Current, TooLarge: b, BeforeJump: status.BeforeJump}
		if b.Ranges <= MaxRanges {
			entries := make([]entry, len(listed))
			for i, r := range listed {
				entries[i].Range = r
			}
			b.Content, err = n.save(ctx, store.Netlist, entries, status.Current.Content, status.Held.Content)
			if err != nil {
				return err
			}
			next = status.afterBuild(b)
		}
		unpublished = next.Trouble()
		if next == status.State {
			return nil
		}
		// The checks keep a slow build from undoing a newer rule or copy.
		state := store.Record[State]{Item: status.stateItem, Value: next}
		return store.Apply(ctx, n.store, state.Put(), status.copiesItem.Check(), status.policyItem.Check())
	})
	return unpublished, err
}

// compile returns what the sources and the rules block, less what is allowed or not routable.
func (n *Netlist) compile(ctx context.Context, status Status) (set, error) {
	ranges, systems := map[Action][]protocol.Range{}, map[ASN]Action{}
	var table []entry
	for _, source := range status.Sources {
		entries, err := n.entries(ctx, source)
		if err != nil {
			return nil, err
		}
		switch source.Form {
		case Table:
			table = entries
		case Systems:
			for _, e := range entries {
				systems[e.system] = Block
			}
		case Ranges:
			for _, e := range entries {
				ranges[Block] = append(ranges[Block], e.Range)
			}
		}
	}
	for _, rule := range status.Rules {
		if rule.Target.System != 0 {
			systems[rule.Target.System] = rule.Action
		} else {
			ranges[rule.Action] = append(ranges[rule.Action], rule.Target.Range)
		}
	}
	for _, row := range table {
		if action, named := systems[row.system]; named {
			ranges[action] = append(ranges[action], row.Range)
		}
	}
	for _, special := range protocol.SpecialIPv4() {
		ranges[Allow] = append(ranges[Allow], rangeOf(special))
	}
	return union(ranges[Block]).minus(union(ranges[Allow])), nil
}

// entries returns a source's last good copy, which may be none.
func (n *Netlist) entries(ctx context.Context, s Source) ([]entry, error) {
	if s.Fetched == 0 {
		return nil, nil
	}
	return n.load(ctx, store.NetlistSource, s.Content)
}

// table returns the ranges of every system, or none if no such source has been fetched.
func (n *Netlist) table(ctx context.Context, status Status) ([]entry, error) {
	for _, source := range status.Sources {
		if source.Form == Table {
			return n.entries(ctx, source)
		}
	}
	return nil, nil
}
