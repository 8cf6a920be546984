package servers

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

// Texts are what an operator writes into a server's entry in the list.
type Texts struct {
	Name, Map, Gametype, Variant, Build, Region string
}

// Subject is a server, present or past, as moderation sees it. Texts that are not known may be left empty.
type Subject struct {
	ID  protocol.ServerID
	Key protocol.PublicKey // the publisher's key that signed its publishes
	Texts

	// Only a server that has a record has these.
	hostKey  protocol.PublicKey
	inherits protocol.ServerID
	updated  int64
}

// Subject returns the server as moderation sees it.
func (s *Server) Subject() Subject {
	return Subject{
		ID: s.ID, Key: s.Key, hostKey: s.Game.HostKey, inherits: s.Inherits, updated: s.Updated,
		Texts: Texts{
			Name: s.Game.Name, Map: s.Game.Map, Gametype: s.Game.Gametype,
			Variant: s.Variant, Build: s.Build, Region: s.Region,
		},
	}
}

// Visibility is what admins' decisions mean for one server.
type Visibility struct {
	StandingErr error      // why its publisher or key may not publish, if so
	Hide        *Hide      // the hide that covers it, if any
	Match       *RuleMatch // the name rule that it breaks, if any
	Unranked    bool       // an admin has left it out of the rankings
}

// Hide is an admin's hide of a server.
type Hide struct {
	Server protocol.ServerID // the server that the admin hid: this one, or another that showed the same game
	registry.Flags
}

// RuleMatch is a name rule, and where a server shows its words.
type RuleMatch struct {
	namerules.Rule
	Field string // such as "name" or "map"
}

// Shown reports whether the public may see the server, in the list or in its past.
func (v Visibility) Shown() bool { return v.StandingErr == nil && !v.Hidden() }

// Hidden reports whether a hide or a name rule keeps the server off the list.
func (v Visibility) Hidden() bool { return v.Hide != nil || v.Match != nil }

// NameRules returns the rules as they are now, for VisibilityOf and StateOf. Unless they have
// changed, that takes one small read. Whoever has a snapshot of the list can use its Rules instead.
func (s *Servers) NameRules(ctx context.Context) (*namerules.Set, error) {
	return s.rules.Current(ctx, s.store)
}

// VisibilityOf is the one rule for whether a server may be shown, and why not. It reads nothing.
func (s *Servers) VisibilityOf(server Subject, p *registry.Publisher, rules *namerules.Set, now time.Time) Visibility {
	return Visibility{
		StandingErr: s.registry.MayPublish(*p, server.Key),
		Hide:        hideOf(server, p, now),
		Match:       matchOf(server.Texts, p, rules),
		Unranked:    p.Flags[server.ID].Unranked,
	}
}

// hideOf returns the server's own hide, or else the longest of its publisher's hides that cover it.
func hideOf(server Subject, p *registry.Publisher, now time.Time) (found *Hide) {
	for id, flags := range p.Flags {
		switch {
		case !flags.At(now).Hidden:
		case id == server.ID:
			return &Hide{Server: id, Flags: flags}
		case (p.Flags[server.ID].Inherits == id || covers(id, flags, server)) && (found == nil || found.endsBefore(id, flags)):
			found = &Hide{Server: id, Flags: flags}
		}
	}
	return found
}

// covers reports whether the hide of one server covers another of the same publisher.
func covers(hidden protocol.ServerID, flags registry.Flags, other Subject) bool {
	// A record that is older than the hide inherited an earlier one, which was lifted.
	if other.inherits == hidden && other.updated >= flags.HiddenSince {
		return true
	}
	if flags.Name != "" && namerules.SameName(flags.Name, other.Name) {
		return true
	}
	return flags.HostKey != "" && flags.HostKey == other.hostKey.ID()
}

// inheritedHide returns the hidden server whose hide is to cover next from now on, or "". next is a
// record with a publish applied, and others are records of its publisher that it may be the same game as.
func inheritedHide(old, next *Server, others []record, p *registry.Publisher, now time.Time) protocol.ServerID {
	if len(p.Flags) == 0 {
		return ""
	}
	shown := next.Subject()
	shown.inherits = ""
	hide := cmp.Or(hideOf(old.Subject(), p, now), hideOf(shown, p, now))
	for i := 0; hide == nil && i < len(others); i++ {
		// A hidden server may have been renamed or restarted since it was hidden.
		if other := &others[i].Value; other.sameGame(next) {
			hide = hideOf(other.Subject(), p, now)
		}
	}
	if hide == nil || hide.Server == next.ID {
		return ""
	}
	return hide.Server
}

func (s *Server) sameGame(other *Server) bool {
	return s.Game.HostKey == other.Game.HostKey || namerules.SameName(s.Game.Name, other.Game.Name)
}

func (h *Hide) endsBefore(id protocol.ServerID, other registry.Flags) bool {
	end := func(f registry.Flags) int64 { return cmp.Or(f.HiddenUntil, registry.MaxTime) }
	return cmp.Or(cmp.Compare(end(h.Flags), end(other)), cmp.Compare(h.Server, id)) < 0
}

func matchOf(texts Texts, p *registry.Publisher, rules *namerules.Set) *RuleMatch {
	for _, field := range [...]struct{ name, text string }{
		{"name", texts.Name}, {"map", texts.Map}, {"game type", texts.Gametype}, {"variant", texts.Variant},
		{"build", texts.Build}, {"region", texts.Region}, {"publisher's name", p.Name},
	} {
		if rule := rules.Match(field.text, p.ID); rule != nil {
			return &RuleMatch{Rule: *rule, Field: field.name}
		}
	}
	return nil
}

// HiddenReason is what the operator of a hidden server is told. It is short enough for the game to show.
func (v Visibility) HiddenReason(id protocol.ServerID) string {
	switch {
	case v.Hide != nil:
		reason := cmp.Or(v.Hide.Reason, "an admin hid this server")
		if v.Hide.HiddenUntil != 0 {
			reason = withRemark(reason, "until "+protocol.FormatTime(v.Hide.HiddenUntil))
		}
		if v.Hide.Server != id {
			reason = withRemark(reason, "same game as hidden server "+string(v.Hide.Server))
		}
		return reason
	case v.Match != nil:
		verdict := "is blocked"
		if v.Match.ReservedFor != "" {
			verdict = "is reserved for another publisher"
		}
		what := fmt.Sprintf(`"%s" in its %s %s`, v.Match.Words, v.Match.Field, verdict)
		if v.Match.Reason == "" {
			return what
		}
		return withRemark(v.Match.Reason, what)
	}
	return ""
}

// withRemark adds a remark to an admin's reason, if the game can show both.
func withRemark(reason, remark string) string {
	if both := reason + " (" + remark + ")"; len(both) <= protocol.MaxMessage {
		return both
	}
	return reason
}

// moderationDiffersFrom reports whether a publish has brought the server under a rule or a hide, or out from under one.
func (s *Server) moderationDiffersFrom(old *Server) bool {
	return (s.BreaksRules == 0) != (old.BreaksRules == 0) || s.Inherits != old.Inherits
}
