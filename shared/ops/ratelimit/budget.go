package ratelimit

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Budget is an amount for each minute that all processes share. Unlike a Limiter it never allows
// extra, however many processes there are, and so it costs a write for each part that is taken.
type Budget struct {
	store store.Store
	now   func() time.Time
	kind  store.Kind
	name  string

	mu            sync.Mutex
	minute, taken int64 // as last seen
}

// NewBudget returns the budget of the given name, whose counters are items of the given kind.
func NewBudget(s store.Store, now func() time.Time, kind store.Kind, name string) *Budget {
	return &Budget{store: s, now: now, kind: kind, name: name}
}

// Take takes amount, and reports whether the minute's total is still within limit.
func (b *Budget) Take(ctx context.Context, amount, limit int64) (bool, error) {
	now := b.now().Unix()
	minute := now / window
	b.mu.Lock()
	spent := b.minute == minute && b.taken+amount > limit
	b.mu.Unlock()
	if spent {
		return false, nil // a flood costs no more writes
	}
	key := store.Key{Kind: b.kind, Shard: b.name, Sort: strconv.FormatInt(minute, 10)}
	taken, err := b.store.Add(ctx, key, amount, now+2*window)
	if err != nil {
		return false, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.minute, b.taken = minute, taken
	return taken <= limit, nil
}
