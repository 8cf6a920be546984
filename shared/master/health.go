package master

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
)

// Health returns the pulse of each prober, and of each job that should be running.
func (m *Master) Health(ctx context.Context) (protocol.Health, error) {
	now := m.Now()
	answer := protocol.Health{OK: true, Version: Version, Pulses: []protocol.HealthPulse{}, MasterTime: now.Unix()}
	pulses, err := health.All(ctx, m.Store)
	if err != nil {
		return answer, err
	}
	show := func(name string, found []health.Pulse) {
		if len(found) == 0 {
			answer.Pulses = append(answer.Pulses, protocol.HealthPulse{Name: name, Stale: true})
		}
		for _, p := range found {
			answer.Pulses = append(answer.Pulses, protocol.HealthPulse{Name: p.Name, Age: new(max(0, now.Unix()-p.At)), Stale: p.Stale(now), Trouble: p.Trouble})
		}
	}
	if m.Settings.Probe {
		show(health.Prober, slices.DeleteFunc(slices.Clone(pulses), func(p health.Pulse) bool { return !health.IsProber(p.Name) }))
	}
	for _, f := range routes.All() {
		if f.Scheduled(m.Settings) {
			show(f.Name, slices.DeleteFunc(slices.Clone(pulses), func(p health.Pulse) bool { return p.Name != f.Name }))
		}
	}
	return answer, nil
}
