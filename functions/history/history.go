// Package history is the job that samples the list once a minute.
package history

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/clock"
	"github.com/opence-serverless/master/shared/servers"
)

// New returns the function. It waits while a long step of the clock is in doubt: a clock
// that is far ahead would write over history that seems to have expired, and date the log in the future.
func New(m *master.Master) master.Function {
	history, lists, watch := m.History, m.List, m.Watch()
	watch.Confirmed = m.GamesConfirmClock
	return master.Function{Job: func(ctx context.Context) error {
		step, err := watch.DoubtedStep(ctx)
		if err != nil || step > clock.MaxOutage {
			return err
		}
		err = history.Sample(ctx, lists)
		if errors.Is(err, servers.ErrOutage) {
			return nil // the minute stays unknown, and the fault is not this job's
		}
		return err
	}}
}
