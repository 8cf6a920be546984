package store

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

// ChangeCounter is a number that writers increase after they change something.
// Readers poll it, which is one small read, and reread the real data only when it has changed.
type ChangeCounter struct{ key Key }

// ListChanges is bumped whenever who is listed may have changed, or a probe has become due.
var ListChanges = ChangeCounter{ChangeCount.Key("list")}

// Revision is a value of a change counter. Compare revisions only for equality.
type Revision int64

// Read returns the counter's current value.
func (c ChangeCounter) Read(ctx context.Context, s Store) (Revision, error) {
	items, err := s.Get(ctx, c.key)
	if err != nil {
		return 0, err
	}
	return Revision(items[0].Count), nil
}

// Bump increases the counter. Call it after the commit. A failure only delays
// readers until their next full read, so it is logged and not returned.
func (c ChangeCounter) Bump(ctx context.Context, s Store, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	// A random step, so that a wiped counter doesn't pass through its old values.
	if _, err := s.Add(ctx, c.key, 1+rand.Int64N(1<<20), 0); err != nil {
		log.Warn("the change stamp did not move, so the list may lag by a minute", "error", err)
	}
}
