package ratelimit

import (
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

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
	if _, total, _ := l.counts.count(caller, now/window); total > l.counts.limit {
		return protocol.TooFast(l.counts.what, window-now%window)
	}
	return nil
}
