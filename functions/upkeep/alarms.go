package upkeep

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
)

// watch raises an alarm if no prober is working, and for each job that has stalled.
func watch(ctx context.Context, m *master.Master) error {
	report, err := m.Health(ctx)
	if err != nil {
		return err
	}
	// Without a fresh pulse of upkeep's own, the master has only just started,
	// and the others have had no time to leave theirs.
	if slices.ContainsFunc(report.Pulses, func(p protocol.HealthPulse) bool { return p.Name == routes.Upkeep.Name && p.Stale }) {
		return nil
	}
	probing := !m.Settings.Probe
	for _, p := range report.Pulses {
		if health.IsProber(p.Name) {
			probing = probing || !p.Stale && p.Trouble == ""
		} else if p.Stale {
			m.Log.Error(routes.StalledJob.Message, "job", p.Name)
		}
	}
	if !probing {
		m.Log.Error(routes.SilentProber.Message)
	}
	return nil
}
