package master

import (
	"context"
	"net/netip"

	"github.com/opence-serverless/master/shared/ops/clock"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// Watch returns the watch on the master's clock.
func (m *Master) Watch() clock.Watch { return clock.Watch{Store: m.Store, Now: m.Now, Log: m.Log} }

// GamesConfirmClock reports whether games elsewhere have just published, which takes a clock that
// agrees with the master's. One address is too few, since it may be the master's own machine.
func (m *Master) GamesConfirmClock(ctx context.Context) (bool, error) {
	addresses := map[netip.Addr]bool{}
	err := m.Servers.EachLive(ctx, func(server *servers.Server) {
		if server.Source.IsValid() && !protocol.Private(server.Source) {
			addresses[server.Source] = true
		}
	})
	return len(addresses) > 1, err
}
