package simulation

import (
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
)

// copier has two listings of another publisher's game, and shows the first and then the second under one instance
// after another. Once both are older than the TTL, the real host must not be refused its host key.
func (sim *simulation) copier(m *mastertest.Master) operation {
	m.Router.Add(routes.Publish, publish.New(m.Master).Handler)
	var host *gamesim.Game
	var copies []protocol.Publish
	var copiedAt time.Time
	return func(ctx context.Context) error {
		if sim.clock.Now().Sub(copiedAt) > 30*time.Minute { // or the listings would be refused for their age
			host = gamesim.NewGame(m.Client(sim.operators[1].keys[0]), "a")
			copies, copiedAt = []protocol.Publish{host.Next(), host.Next()}, sim.clock.Now()
		}
		instance := pick(sim, []protocol.Instance{"a", "b", "c"})
		for _, copied := range copies {
			copied.Instance = instance
			_, err := m.Client(sim.operators[2].keys[0]).Publish(ctx, copied)
			sim.count("copy", err)
		}
		if sim.clock.Now().Unix()-copiedAt.Unix() <= protocol.TTL {
			return nil
		}
		_, err := host.Publish(ctx)
		if sim.count("copied host", err) == protocol.CodeListingTaken {
			return fmt.Errorf("listings from %s ago keep a host key from its host", sim.clock.Now().Sub(copiedAt))
		}
		return nil
	}
}
