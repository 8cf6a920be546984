// Package upkeep is the job that runs every few minutes. It records the end of timed suspensions and hides, and deletes
// records that have passed their retention time. It queues alerts for operators whose servers vanish or stay unreachable. And it
// logs an alarm for the master's own admins if no prober is working, or a job has stopped running.
// On a large master it also keeps the index and the totals that the admin pages read.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

// New returns the function.
func New(m *master.Master) master.Function {
	alerts := alerter{
		settings: m.Settings, store: m.Store, applications: m.Applications,
		registry: m.Registry, servers: m.Servers, status: m.Status, now: m.Now,
	}
	alarms := healthChecker{monitor: m.Monitor, log: m.Log}
	watch := m.Watch()
	watch.Confirmed = m.GamesConfirmClock
	tasks := []func(context.Context) error{
		watch.Guard(m.Registry.EndTimers, m.Applications.Purge, m.Players().Purge, m.History.PurgeSamples),
		m.Servers.MarkRuleBreakers, m.List.MarkPastCut, m.Registry.RecountPublishers,
		m.Servers.Purge, m.History.Purge, alerts.queueAll, alarms.check, m.Probes.Purge,
		m.Status.Survey, m.Registry.RefreshIndex, m.Applications.RefreshIndex, // last, since they may take long
	}
	return master.Function{Job: func(ctx context.Context) error {
		var errs []error
		for _, task := range tasks {
			errs = append(errs, task(ctx)) // one task's failure must not stop the others
		}
		return errors.Join(errs...)
	}}
}

type healthChecker struct {
	monitor *health.Monitor
	log     *slog.Logger
}

// check logs an alarm if no prober is working, and one for each job that has stopped running.
func (h healthChecker) check(ctx context.Context) error {
	report, err := h.monitor.Report(ctx)
	if err != nil {
		return err
	}
	// If upkeep's own pulse is stale, the master has only just started, and the others have had no time to write theirs.
	upkeepIsStale := func(p protocol.HealthPulse) bool { return p.Name == routes.Upkeep.Name && p.Stale }
	if slices.ContainsFunc(report.Pulses, upkeepIsStale) {
		return nil
	}
	for _, p := range report.Pulses {
		if !p.Stale || health.IsProber(p.Name) {
			continue
		}
		if p.Age == nil { // an upgrade may have only just added the job, so it has until the next check
			expires := h.monitor.Now().Add(3 * routes.Upkeep.Schedule.Every).Unix()
			misses, err := h.monitor.Store.Add(ctx, store.Rate.Key("no-pulse/"+p.Name), 1, expires)
			if err == nil && misses == 1 {
				continue
			}
		}
		h.log.Error(routes.StalledJob.Message, "job", p.Name)
	}
	if health.LacksProber(report.Pulses) {
		h.log.Error(routes.SilentProber.Message)
	}
	return nil
}
