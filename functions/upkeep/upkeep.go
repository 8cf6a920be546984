// Package upkeep is the job that runs every few minutes to do three things. It deletes records that have passed their
// retention time. It queues alerts for operators whose servers stay unreachable. And it logs an alarm for the master's
// own admins if no prober is working, or a job has stopped running.
package upkeep

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/master"
)

// New returns the function.
func New(m *master.Master) master.Function {
	alerts := alerter{
		settings: m.Settings, store: m.Store, applications: m.Applications,
		servers: m.Servers, status: m.Status, now: m.Now,
	}
	alarms := healthChecker{settings: m.Settings, monitor: m.Monitor, log: m.Log}
	tasks := []func(context.Context) error{
		m.Servers.Purge, m.Applications.Purge, m.Links().Purge, alerts.queueAll, alarms.check, m.Probes.Purge,
	}
	return master.Function{Job: func(ctx context.Context) error {
		var errs []error
		for _, task := range tasks {
			errs = append(errs, task(ctx)) // one task's failure must not stop the others
		}
		return errors.Join(errs...)
	}}
}
