package upkeep

import (
	"context"
	"log/slog"
	"slices"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
)

type healthChecker struct {
	settings *config.Settings
	monitor  *health.Monitor
	log      *slog.Logger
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
	proberOK := !h.settings.Probe
	for _, p := range report.Pulses {
		if health.IsProber(p.Name) {
			proberOK = proberOK || !p.Stale && p.Trouble == ""
		} else if p.Stale {
			h.log.Error(routes.StalledJob.Message, "job", p.Name)
		}
	}
	if !proberOK {
		h.log.Error(routes.SilentProber.Message)
	}
	return nil
}
