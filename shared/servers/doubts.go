package servers

import (
	"cmp"
	"context"

	"github.com/opence-serverless/master/shared/protocol"
)

// Doubt says why a listed server's numbers can't be true. Such a server counts in no total or ranking.
type Doubt string

// The doubts, as operators and admins read them.
const (
	Overfull  Doubt = "it claims more players than its own maximum"
	Duplicate Doubt = "another listed server is the same game, with the same host key"
)

// Notice tells an operator of the doubt.
func (d Doubt) Notice() string { return string(d) + ", so it counts in no total or ranking" }

// UnrankedNotice tells an operator of an admin's decision.
const UnrankedNotice = "an admin has left it out of the rankings"

// Doubts returns the listed servers whose numbers can't be true. Of those that share a host key, the first admitted counts.
func Doubts(listed []*Server) map[protocol.ServerID]Doubt {
	doubts := map[protocol.ServerID]Doubt{}
	firstByHost := make(map[protocol.PublicKey]*Server, len(listed))
	for _, server := range listed {
		first := firstByHost[server.Game.HostKey]
		switch {
		case server.overfull():
			doubts[server.ID] = Overfull
		case first == nil:
			firstByHost[server.Game.HostKey] = server
		case cmp.Or(cmp.Compare(first.Slot, server.Slot), cmp.Compare(first.ID, server.ID)) < 0:
			doubts[server.ID] = Duplicate
		default:
			doubts[first.ID], firstByHost[server.Game.HostKey] = Duplicate, server
		}
	}
	return doubts
}

// markSharedHostKey marks the later of each two live records of the publisher that this admission gives one host key.
func (a *admission) markSharedHostKey() {
	own := &a.own.Value
	own.SharesHostKey = false
	for _, r := range a.siblings {
		switch {
		case !r.Value.Live(a.now) || r.Value.Game.HostKey != own.Game.HostKey:
		case r.Value.Slot < own.Slot:
			own.SharesHostKey = true
		case !r.Value.SharesHostKey:
			r.Value.SharesHostKey = true
			a.changes[r.Key] = putChanged(r)
		}
	}
}

// isSecondEntry reports whether the list counts another server in this one's place. It reads only for a marked record.
func (s *Servers) isSecondEntry(ctx context.Context, a *attempt, server *Server) bool {
	if !server.SharesHostKey {
		return false
	}
	all, err := s.All(ctx, server.Publisher)
	rules, rulesErr := s.NameRules(ctx)
	if err := cmp.Or(err, rulesErr); err != nil {
		s.log.Warn("a publish was answered without looking for its game's other entry", "error", err)
		return false
	}
	var listed []*Server
	for i := range all {
		if s.StateOf(&all[i], &a.account.Publisher.Value, rules, s.now()).Listed {
			listed = append(listed, &all[i])
		}
	}
	return Doubts(listed)[server.ID] == Duplicate
}

func (s *Server) overfull() bool { return s.Game.Players > s.Game.MaxPlayers }
