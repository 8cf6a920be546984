// Package servers keeps what is live: it takes publishes, holds each server's
// probe state, builds the list, and explains why a server is not on it.
//
// A live server's publish is a heartbeat, one conditional put, unless its host
// key has changed or its quota has fallen. Any other publish is an admission:
// one transaction through its publisher's lock and its host key's claim. That
// also rewrites each record that it takes something from, whose own heartbeat,
// if one is under way, then conflicts and comes back as an admission.
package servers

import (
	"log/slog"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Servers are one master's servers.
type Servers struct {
	store    store.Store
	now      func() time.Time
	log      *slog.Logger
	settings *config.Settings
	registry *registry.Registry

	publishesByKey   *ratelimit.Limiter
	closesByKey      *ratelimit.Limiter
	notesByPublisher *ratelimit.Limiter

	mu          sync.Mutex
	lastArrival Arrival
}

// New returns the servers in s.
func New(s store.Store, now func() time.Time, log *slog.Logger, settings *config.Settings, r *registry.Registry) *Servers {
	return &Servers{
		store: s, now: now, log: log, settings: settings, registry: r,
		publishesByKey:   ratelimit.New(s, now, log, "publishes with this key", settings.PublishRate),
		closesByKey:      ratelimit.New(s, now, log, "closes with this key", settings.PublishRate),
		notesByPublisher: ratelimit.New(s, now, log, "noted refusals", noteRate),
	}
}

// Arrival is when a request reached the master, in Unix nanoseconds.
type Arrival int64

// Arrive returns the arrival of a request: when the front door saw it, or if
// that is zero, now. No two of the latter are equal, however coarse the clock.
func (s *Servers) Arrive(seen time.Time) Arrival {
	if !seen.IsZero() {
		return Arrival(seen.UnixNano())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := Arrival(s.now().UnixNano())
	if behind := time.Duration(s.lastArrival - now); behind >= 0 && behind < time.Second {
		now = s.lastArrival + 1
	}
	s.lastArrival = now
	return now
}
