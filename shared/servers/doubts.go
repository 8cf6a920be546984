package servers

import (
	"cmp"

	"github.com/opence-serverless/master/shared/protocol"
)

// Doubt says why a listed server's numbers can't be true. Such a server counts in no total or ranking.
type Doubt string

// The doubts, as operators and admins read them.
const (
	Overfull  Doubt = "it claims more players than places"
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
		case server.Game.Players > server.Game.MaxPlayers:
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
