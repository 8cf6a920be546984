package cli

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// sweepJob returns the job that removes what has expired, and what a clock that has since been put back wrote.
func sweepJob(m *master.Master) func(context.Context) error {
	watch := m.Watch()
	db, onSQLite := m.Store.(*sqlite.Store)
	if !onSQLite {
		return watch.Repair // DynamoDB removes expired items itself, by its own clock
	}
	sweepRegistry := watch.Guard(func(ctx context.Context) error { return db.Sweep(ctx, store.Registry) })
	return func(ctx context.Context) error {
		return errors.Join(watch.Repair(ctx), db.Sweep(ctx, store.Live), sweepRegistry(ctx))
	}
}
