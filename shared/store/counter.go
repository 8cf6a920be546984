package store

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

// ChangeCounter is a number that writers increase after they change something.
// Readers poll it, which is one small read, and reread the real data only when it has changed.
type ChangeCounter struct {
	key  Key
	then *ChangeCounter // is bumped after this one
}

// The counters. Each is moved only when its readers would see something new.
var (
	// ListChanges is bumped when a server is listed or unlisted.
	ListChanges = ChangeCounter{key: ChangeCount.Key("list")}
	// StandingChanges is bumped when a publisher, a key, a flag or a name rule changes. That
	// bumps ListChanges too, so the list polls one counter, and reads this one only to rebuild.
	StandingChanges = ChangeCounter{key: ChangeCount.Key("standing"), then: &ListChanges}
	// ProbeChanges is nudged when a probe becomes due, or a server becomes or stops being reachable.
	// It is bumped only if the writer could leave no note of which server that was.
	ProbeChanges = ChangeCounter{key: ChangeCount.Key("probes")}
)

// Key returns where the counter is stored.
func (c ChangeCounter) Key() Key { return c.key }

// Revision is a value of a change counter. Compare revisions only for equality.
type Revision int64

// A bump adds a multiple of bumpUnit, and a nudge adds one.
const bumpUnit = 1 << 10

// BumpedSince reports whether more than nudges lie between two revisions. One nudge in a thousand counts as a bump.
func (r Revision) BumpedSince(old Revision) bool { return r/bumpUnit != old/bumpUnit }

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
	// A random step, so that a wiped counter doesn't pass through its old values.
	c.add(ctx, s, log, bumpUnit*(1+rand.Int64N(1<<16)))
	if c.then != nil {
		c.then.Bump(ctx, s, log)
	}
}

// Nudge is Bump for a change that readers can find without reading everything again.
func (c ChangeCounter) Nudge(ctx context.Context, s Store, log *slog.Logger) { c.add(ctx, s, log, 1) }

func (c ChangeCounter) add(ctx context.Context, s Store, log *slog.Logger, step int64) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if _, err := s.Add(ctx, c.key, step, 0); err != nil {
		log.Warn("a change was saved but not announced, so it may take a minute to show", "counter", c.key.Sort,
			"error", err)
	}
}
