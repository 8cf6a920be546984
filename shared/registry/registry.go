// Package registry decides who may publish: publishers, their keys, and the
// admins' flags on their servers. Package applications is how one is added.
//
// A word is one master's latest decision on a publisher or a key. Each master's
// is stored apart, and those of the masters trusted now are combined, on reading,
// into the standing. Every operation takes an actor, and commits its audit entry
// and its notices with its writes.
package registry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Registry is one master's registry.
type Registry struct {
	store    store.Store
	now      func() time.Time
	log      *slog.Logger
	settings *config.Settings
	self     protocol.KeyID
	keyCache sync.Map // protocol.KeyID to *cachedKey
	known    knownKeys
}

// New returns the registry of the master whose key id is self.
func New(s store.Store, now func() time.Time, log *slog.Logger, settings *config.Settings, self protocol.KeyID) *Registry {
	return &Registry{store: s, now: now, log: log, settings: settings, self: self}
}

// On returns the same master's registry through another view of its store.
func (r *Registry) On(view store.Store) *Registry {
	return New(view, r.now, r.log, r.settings, r.self)
}

// Trusts reports whether a master's words count here.
func (r *Registry) Trusts(source protocol.KeyID) bool {
	return source == r.self || r.settings.Peering.Trusts(source)
}

// Decide is audit.Decide on the registry's store and clock.
func (r *Registry) Decide(ctx context.Context, actor audit.Actor, decide func(*audit.Decision) error) error {
	return audit.Decide(ctx, r.store, r.now, actor, decide)
}

// Announce tells other processes that a committed decision has changed who may publish.
func (r *Registry) Announce(ctx context.Context) { store.StandingChanges.Bump(ctx, r.store, r.log) }

// Notify queues a notice with the decision, if there is a bot to deliver it.
func (r *Registry) Notify(d *audit.Decision, n outbox.Notice) {
	if r.settings.Discord.Enabled() {
		d.Write(outbox.Queue(d.Now, n))
	}
}
