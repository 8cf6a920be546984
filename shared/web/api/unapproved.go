package api

import (
	"context"
	"log/slog"
	"time"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// The requests a minute of keys that may not publish: of each such key, and of all of them together.
const (
	unapprovedPerKey = 24
	unapprovedInAll  = 120
)

// UnapprovedLimit limits the signed requests of applicants, and of suspended and revoked keys. Their nonces
// go in the same table as the heartbeats', so where that table's capacity is fixed they must not use it up.
type UnapprovedLimit struct {
	registry *registry.Registry
	now      func() time.Time
	byKey    *ratelimit.Limiter
	inAll    *ratelimit.Budget
}

// NewUnapprovedLimit returns the limit, which all of a master's processes share.
func NewUnapprovedLimit(s store.Store, now func() time.Time, log *slog.Logger, r *registry.Registry) *UnapprovedLimit {
	return &UnapprovedLimit{
		registry: r, now: now,
		byKey: ratelimit.New(s, now, log, "requests with this key, which may not publish", unapprovedPerKey),
		inAll: ratelimit.NewBudget(s, now, store.Rate, "unapproved"),
	}
}

// spend counts a verified request, unless its key may publish. That costs a known publisher no read.
func (l *UnapprovedLimit) spend(ctx context.Context, owner registry.Owner) error {
	if l.registry.LastSeenApproved(owner.PublicKey) {
		return nil
	}
	account, err := l.registry.Account(ctx, owner)
	if err != nil || l.registry.CheckAccount(account) == nil {
		return err
	}
	if err := l.byKey.Spend(ctx, string(owner.PublicKey.ID())); err != nil {
		return err
	}
	allowed, err := l.inAll.Take(ctx, 1, unapprovedInAll)
	if err == nil && !allowed {
		return protocol.TooFast("requests with keys that may not publish", 60-l.now().Unix()%60)
	}
	return err
}
