package publish

import (
	"context"
	"log/slog"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/store"
)

// standby starts the function that probes while no other prober is running.
type standby struct {
	start func(context.Context) error // nil where there is no such function
	store store.Store
	now   func() time.Time
	log   *slog.Logger
}

// startIfNeeded is for a server whose probe is pending. Rechecks and retries wait for
// the standby's schedule: a run for each would be billed for 6 s per firewalled server.
func (s standby) startIfNeeded(ctx context.Context) {
	if s.start == nil {
		return
	}
	needed, err := health.StandbyNeeded(ctx, s.store, s.now())
	if needed {
		err = s.start(ctx)
	}
	if err != nil {
		s.log.Warn("the standby was not started, so a new server may wait a minute for its probe", "error", err)
	}
}
