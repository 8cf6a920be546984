// Package ratelimit counts requests by the minute, across processes.
//
// Each process keeps its own counts, and adds them to the store in batches of a twelfth
// of the limit. A caller who never fills a batch causes no write. The total is never too
// high, and is low by less than a batch for each process.
package ratelimit

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	window  = 60 // seconds
	batches = 12
	// maxCallers bounds memory. Past it some caller's count is dropped, and is
	// read from the store again with that caller's next batch.
	maxCallers = 50_000
)

// Limiter allows each caller a number of requests a minute.
type Limiter struct {
	store  store.Store
	now    func() time.Time
	log    *slog.Logger
	what   string
	limit  int64
	secret func(context.Context) (string, error)

	mu      sync.Mutex
	minute  int64
	callers map[string]*count
}

type count struct {
	shared  int64 // the least that the shared counter holds, or soon will
	unsent  int64
	refused bool
}

// New returns a limiter of limit requests a minute. what names the requests, in
// the plural: limiters of one name share their counters.
func New(s store.Store, now func() time.Time, log *slog.Logger, what string, limit int) *Limiter {
	return &Limiter{store: s, now: now, log: log, what: what, limit: int64(limit)}
}

// Keyed makes the limiter name its counters by a hash under a secret that is not in the store.
// A limiter of addresses needs that: they are so few that a plain hash is reversed by trying them all.
func (l *Limiter) Keyed(secret func(context.Context) (string, error)) *Limiter {
	l.secret = secret
	return l
}

// Network returns what an address is counted as: itself, or for IPv6, its /64.
func Network(address netip.Addr) netip.Addr {
	address = address.Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

// SpendAddress is Spend for an address.
func (l *Limiter) SpendAddress(ctx context.Context, address netip.Addr) error {
	return l.Spend(ctx, Network(address).String())
}

// Refusing returns rate_limited if this process has refused the caller in the present minute. It counts nothing.
func (l *Limiter) Refusing(caller string) error {
	now := l.now().Unix()
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.callers[caller]; c != nil && c.refused && l.minute == now/window {
		return protocol.TooFast(l.what, window-now%window)
	}
	return nil
}

// RefusingAddress is Refusing for an address.
func (l *Limiter) RefusingAddress(address netip.Addr) error {
	return l.Refusing(Network(address).String())
}

// Spend counts one request, and returns rate_limited if it is one too many.
func (l *Limiter) Spend(ctx context.Context, caller string) error {
	return l.SpendWithQuota(ctx, caller, 0)
}

// ServersPerLimit is how many servers a limit is enough for. At the default of 120 requests
// a minute that is 15 each, and a server may publish 13 times in a minute.
const ServersPerLimit = 8

// SpendWithQuota is Spend for a publisher, whose limit grows with its quota of servers.
func (l *Limiter) SpendWithQuota(ctx context.Context, caller string, quota int) error {
	now, limit := l.now().Unix(), l.limit*int64(max(quota, ServersPerLimit))/ServersPerLimit
	c, total, batch := l.count(caller, now/window, limit)
	if batch > 0 {
		shared, err := l.share(ctx, caller, now, batch)
		if err != nil {
			l.log.Warn("a shared rate counter failed, so this process's own count decides", "error", err)
		}
		total = max(total, shared)
		l.mu.Lock()
		c.shared, c.refused = max(c.shared, shared), c.refused || total > limit
		l.mu.Unlock()
	}
	if total > limit {
		return protocol.TooFast(l.what, window-now%window)
	}
	return nil
}

// share adds a batch to the caller's counter in the store, and returns the sum.
func (l *Limiter) share(ctx context.Context, caller string, now, batch int64) (sum int64, err error) {
	var secret string
	if l.secret != nil {
		secret, err = l.secret(ctx)
		if err != nil {
			return 0, err
		}
	}
	hash := hmac.New(sha256.New, []byte(secret))
	hash.Write(fmt.Appendf(nil, "rate counter\n%s\n%s\n%d", l.what, caller, now/window))
	key := store.Key{Kind: store.Rate, Shard: fmt.Sprintf("%x", hash.Sum(nil)[:12]), Sort: "count"}
	return l.store.Add(ctx, key, batch, now+2*window)
}

// count returns the caller's total with this request, and any batch to share.
func (l *Limiter) count(caller string, minute, limit int64) (c *count, total, batch int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if minute != l.minute || l.callers == nil {
		l.minute, l.callers = minute, map[string]*count{}
	}
	c = l.callers[caller]
	if c == nil {
		for forgotten := range l.callers {
			if len(l.callers) < maxCallers {
				break
			}
			delete(l.callers, forgotten)
		}
		c = new(count)
		l.callers[caller] = c
	}
	total = c.shared + c.unsent + 1
	c.refused = total > limit
	if c.refused {
		return c, total, 0 // a flood costs no more writes
	}
	c.unsent++
	if c.unsent >= limit/batches {
		batch, c.shared, c.unsent = c.unsent, c.shared+c.unsent, 0
	}
	return c, total, batch
}

// Local is a limit that each process counts in memory, so it never writes to the store.
// It suits callers that cost nothing to create, such as players' keys.
type Local struct{ counts Limiter }

// NewLocal returns a limiter of limit requests a minute in this process.
func NewLocal(now func() time.Time, what string, limit int) *Local {
	return &Local{Limiter{now: now, what: what, limit: int64(limit)}}
}

// Spend counts one request, and returns rate_limited if it is one too many.
func (l *Local) Spend(caller string) error {
	now := l.counts.now().Unix()
	if _, total, _ := l.counts.count(caller, now/window, l.counts.limit); total > l.counts.limit {
		return protocol.TooFast(l.counts.what, window-now%window)
	}
	return nil
}

// Refusing is as for a Limiter.
func (l *Local) Refusing(caller string) error { return l.counts.Refusing(caller) }
