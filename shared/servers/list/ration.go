package list

import (
	"context"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// The read units a minute that all of a master's rebuilds may spend on the servers' records.
const (
	// minRation is 10 units a second, of the 25 that the table has at least.
	minRation = 600
	// rationPerServer is what a server's heartbeats leave spare, at the share of capacity that auto scaling aims for.
	rationPerServer = 3
	// firstReadUnits is what a process pays for its first read, before it knows the size. It is about a full list's.
	firstReadUnits = 75
)

// ration reads the servers where they are in a table of fixed capacity. Anyone can cause a rebuild, in any
// number of processes, and heartbeats need that capacity too. So the processes share a budget, and once
// that is spent they share a copy, which only one of them at a time renews.
type ration struct {
	servers *servers.Servers
	now     func() time.Time
	budget  *ratelimit.Budget
	copies  *copies

	mu sync.Mutex
	// units is what the last read cost, and live how many servers it found.
	units, live int64
	// prepaid is how many more reads this process has paid for. They lapse, so that idle processes can't save them up.
	prepaid int64
	lapses  time.Time
}

func newRation(s store.Store, now func() time.Time, settings *config.Settings, all *servers.Servers) *ration {
	return &ration{
		servers: all, now: now, budget: ratelimit.NewBudget(s, now, store.ListCopy, "budget"),
		copies: &copies{store: s, now: now, serveAddresses: settings.ServeAddresses},
	}
}

// read returns the live servers, and when they were read. That is after revision was current.
func (r *ration) read(ctx context.Context, revision store.Revision) ([]servers.Server, time.Time, error) {
	if !r.pay(ctx) {
		return r.copies.get(ctx, revision, r.readTable)
	}
	at := r.now()
	live, err := r.readTable(ctx)
	return live, at, err
}

func (r *ration) readTable(ctx context.Context) ([]servers.Server, error) {
	live, bytes, err := r.servers.LiveForList(ctx)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.units, r.live = int64(ratelimit.ReadUnits(bytes)), int64(len(live))
	}
	return live, err
}

// pay reports whether the budget allows a read. Small reads are paid for several at a time, to save writes.
func (r *ration) pay(ctx context.Context) bool {
	r.mu.Lock()
	if r.prepaid > 0 && r.now().Before(r.lapses) {
		r.prepaid--
		r.mu.Unlock()
		return true
	}
	limit, units := max(minRation, rationPerServer*r.live), r.units
	r.mu.Unlock()
	if units == 0 {
		units = firstReadUnits
	}
	reads := min(max(limit/8/units, 1), int64(time.Minute/MaxAge))
	// If the budget can't be reached, the caller reads the shared copy, and reports that read's error.
	if allowed, err := r.budget.Take(ctx, reads*units, limit); err != nil || !allowed {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prepaid, r.lapses = reads-1, r.now().Add(2*time.Minute)
	return true
}
