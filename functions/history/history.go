// Package history is the job that samples the list once a minute.
package history

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/servers"
)

// New returns the function.
func New(m *master.Master) master.Function {
	history, lists := m.History, m.List
	return master.Function{Job: func(ctx context.Context) error {
		err := history.Sample(ctx, lists)
		if errors.Is(err, servers.ErrOutage) {
			return nil // the minute stays unknown, and the fault is not this job's
		}
		return err
	}}
}
