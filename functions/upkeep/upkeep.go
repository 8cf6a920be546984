// Package upkeep is the job that deletes what the master has promised not to
// keep, tells operators of servers that stay unreachable, and raises an alarm
// for a prober or a job that has gone quiet.
package upkeep

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/master"
)

// New returns the function.
func New(m *master.Master) master.Function {
	return master.Function{Job: func(ctx context.Context) error {
		// One chore's failure must not keep the others from their promises.
		return errors.Join(m.Servers.Purge(ctx), m.Registry.Purge(ctx), m.Links().Purge(ctx), alert(ctx, m), watch(ctx, m), m.Probes.Purge(ctx))
	}}
}
