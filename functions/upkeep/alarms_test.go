package upkeep_test

import (
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/routes"
)

func TestTheAlarmSoundsOnlyWhenNoProberIsWorking(t *testing.T) {
	type beat struct {
		name    string
		age     time.Duration
		trouble string
	}
	upkeepPulse := beat{routes.Upkeep.Name, 0, ""}
	for name, c := range map[string]struct {
		setting string
		pulses  []beat
		alarm   bool
	}{
		"fresh":      {"PROBE=true", []beat{upkeepPulse, {"prober", 90 * time.Second, ""}}, false},
		"stale":      {"PROBE=true", []beat{upkeepPulse, {"prober", 91 * time.Second, ""}}, true},
		"never seen": {"PROBE=true", []beat{upkeepPulse}, true},
		"cut off":    {"PROBE=true", []beat{upkeepPulse, {"prober", 0, health.CutOff}}, true},
		"one of three works": {"PROBE=true", []beat{
			upkeepPulse, {"prober", time.Hour, ""}, {"prober/a", 0, ""}, {"prober/b", 0, health.CutOff},
		}, false},
		"probes are off":      {"PROBE=false", []beat{upkeepPulse}, false},
		"the master is young": {"PROBE=true", nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := mastertest.New(t, c.setting)
			for _, p := range c.pulses {
				m.Check(health.Beat(t.Context(), m.Store, m.Now().Add(-p.age), p.name, health.ProberEvery, p.trouble))
			}
			m.Check(m.Serve(routes.Upkeep, upkeep.New).Job(t.Context()))
			if log := m.Logged.String(); strings.Contains(log, routes.SilentProber.Message) != c.alarm {
				t.Errorf("want an alarm: %t. The log has:\n%s", c.alarm, log)
			}
		})
	}
}

func TestTheAlarmSoundsForAJobThatHasMissedThreeRuns(t *testing.T) {
	for age, alarm := range map[time.Duration]bool{3 * time.Minute: false, 4 * time.Minute: true} {
		m := mastertest.New(t, "DISCORD_GUILD=1", "DISCORD_CHANNEL=2")
		m.Check(health.Beat(t.Context(), m.Store, m.Now(), routes.Upkeep.Name, routes.Upkeep.Schedule.Every, ""))
		m.Check(health.Beat(t.Context(), m.Store, m.Now().Add(-age), routes.Notify.Name, time.Minute, ""))
		m.Check(m.Serve(routes.Upkeep, upkeep.New).Job(t.Context()))
		if log := m.Logged.String(); strings.Contains(log, routes.StalledJob.Message+`" job=notify`) != alarm {
			t.Errorf("at %s, want an alarm: %t. The log has:\n%s", age, alarm, log)
		}
	}
}

func TestAJobThatAnUpgradeAddsGetsTimeForItsFirstRun(t *testing.T) {
	m := mastertest.New(t)
	for _, alarm := range []bool{false, true} {
		m.Check(health.Beat(t.Context(), m.Store, m.Now(), routes.Upkeep.Name, routes.Upkeep.Schedule.Every, ""))
		m.Check(m.Serve(routes.Upkeep, upkeep.New).Job(t.Context()))
		if log := m.Logged.String(); strings.Contains(log, routes.StalledJob.Message+`" job=history`) != alarm {
			t.Errorf("want an alarm: %t. The log has:\n%s", alarm, log)
		}
		m.Clock.Advance(routes.Upkeep.Schedule.Every)
	}
}
