// Package servers takes game servers' publishes, and keeps a record of each server.
// The packages below it read those records: list builds the list, probing
// schedules the probes, and status explains why a server is not listed.
//
// A publish is one of three things:
//
//   - A heartbeat, from a server that is live already. It is one conditional put (publish.go).
//   - An admission, from a server that is new, has restarted, or whose quota has fallen. It needs
//     a slot in its publisher's quota, its instance name and its host key. One transaction takes
//     them all, and rewrites the records that lose them (admission.go).
//   - A close, from a server that has stopped. It is one put (close.go).
//
// Every write is conditional on what was read. So a heartbeat that races with an
// admission gets a conflict, reads again, and may then be an admission itself.
package servers

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// Servers are one master's servers.
type Servers struct {
	store    store.Store
	now      func() time.Time
	log      *slog.Logger
	settings *config.Settings
	registry *registry.Registry
	rules    namerules.Cache
	past     func(context.Context) ([]PastServer, error) // see UseHistory

	publishesByKey      *ratelimit.Limiter
	closesByKey         *ratelimit.Limiter
	refusalsByPublisher *ratelimit.Limiter

	mu          sync.Mutex
	lastArrival Arrival
	lines       map[protocol.PublisherID]*admissionLine
}

// New returns the servers in s.
func New(s store.Store, now func() time.Time, log *slog.Logger, settings *config.Settings, r *registry.Registry) *Servers {
	return &Servers{
		store: s, now: now, log: log, settings: settings, registry: r,
		lines:               map[protocol.PublisherID]*admissionLine{},
		publishesByKey:      ratelimit.New(s, now, log, "publishes with this key", settings.PublishRate),
		closesByKey:         ratelimit.New(s, now, log, "closes with this key", settings.PublishRate),
		refusalsByPublisher: ratelimit.New(s, now, log, "noted refusals", refusalWritesPerMinute),
	}
}
