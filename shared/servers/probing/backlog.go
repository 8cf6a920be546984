package probing

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// sharedBacklogAge is how often the shared counts are renewed.
const sharedBacklogAge = 30 * time.Second

var sharedBacklogKey = store.Key{Kind: store.Rate, Shard: "backlog", Sort: "counts"}

type sharedBacklog struct {
	Due     int       `json:"due"`
	Leased  int       `json:"leased"`
	Renewed time.Time `json:"renewed"`
}

// PublicBacklog is Backlog for a route that anyone may call. Counting reads every server, so where their table
// has provisioned capacity, all processes share one count, and only the one that claims its renewal reads them.
func (l *Leases) PublicBacklog(ctx context.Context) (due, leased int, err error) {
	if !l.probes.settings.Provisioned {
		return l.Backlog(ctx)
	}
	db, now := l.probes.store, l.probes.now()
	shared, err := store.Load[sharedBacklog](ctx, db, sharedBacklogKey)
	if err != nil || now.Sub(shared.Value.Renewed).Abs() < sharedBacklogAge {
		return shared.Value.Due, shared.Value.Leased, err
	}
	shared.Value.Renewed = now
	claim := shared.Put()
	if err := store.Apply(ctx, db, claim); errors.Is(err, store.ErrConflict) {
		return shared.Value.Due, shared.Value.Leased, nil // another process is renewing it
	} else if err != nil {
		return 0, 0, err
	}
	due, leased, err = l.Backlog(ctx)
	if err != nil {
		return 0, 0, err
	}
	shared.Item, shared.Value.Due, shared.Value.Leased = claim.Item, due, leased
	return due, leased, store.Apply(ctx, db, shared.Put())
}
