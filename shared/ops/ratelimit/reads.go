package ratelimit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// bytesPerUnit is the size of DynamoDB's read unit.
	bytesPerUnit = 4096
	// unitsPerBatch is how much a process reads before it pays, so that ordinary use causes few writes.
	unitsPerBatch = 100
)

// ReadUnits returns about how many read units DynamoDB bills for one read of so many bytes.
func ReadUnits(bytes int) int { return bytes/bytesPerUnit + 1 }

// RationReads returns s with a limit on its reads of the Registry table: so many read units a minute, among all
// processes that use the same name. Past that, those reads fail with rate_limited until the minute ends.
func RationReads(s store.Store, now func() time.Time, name string, unitsAMinute int64) store.Store {
	return &rationedReads{Store: s, now: now, name: name, limit: unitsAMinute, budget: NewBudget(s, now, store.Rate, name)}
}

type rationedReads struct {
	store.Store
	now    func() time.Time
	name   string
	limit  int64
	budget *Budget

	mu          sync.Mutex
	unpaid      int64
	spentMinute int64 // the last minute whose budget ran out
}

func (r *rationedReads) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	if !slices.ContainsFunc(keys, func(k store.Key) bool { return k.Kind.Table == store.Registry }) {
		return r.Store.Get(ctx, keys...)
	}
	if err := r.refusal(); err != nil {
		return nil, err
	}
	items, err := r.Store.Get(ctx, keys...)
	units := 0
	for _, it := range items {
		units += ReadUnits(len(it.Data))
	}
	r.pay(ctx, units)
	return items, err
}

func (r *rationedReads) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	if q.Kind.Table != store.Registry {
		return r.Store.Range(ctx, q)
	}
	if err := r.refusal(); err != nil {
		return nil, err
	}
	items, err := r.Store.Range(ctx, q)
	bytes := 0
	for _, it := range items {
		bytes += len(it.Data)
	}
	r.pay(ctx, ReadUnits(bytes))
	return items, err
}

func (r *rationedReads) refusal() error {
	now := r.now().Unix()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spentMinute == now/window {
		return protocol.TooFast("requests for "+r.name+" from all callers together", window-now%window)
	}
	return nil
}

// pay adds a read to the batch, and takes a full batch from the budget. If the budget can't be reached, reading goes on.
func (r *rationedReads) pay(ctx context.Context, units int) {
	minute := r.now().Unix() / window
	r.mu.Lock()
	r.unpaid += int64(units)
	batch := r.unpaid
	if batch < unitsPerBatch {
		r.mu.Unlock()
		return
	}
	r.unpaid = 0
	r.mu.Unlock()

	allowed, err := r.budget.Take(ctx, batch, r.limit)
	if err == nil && !allowed {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spentMinute = minute
	}
}
