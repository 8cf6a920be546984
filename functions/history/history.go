// Package history is the job that samples the list once a minute.
package history

import (
	"context"

	"github.com/opence-serverless/master/shared/master"
)

// New returns the function.
func New(m *master.Master) master.Function {
	history, lists := m.History, m.List
	return master.Function{Job: func(ctx context.Context) error { return history.Sample(ctx, lists) }}
}
