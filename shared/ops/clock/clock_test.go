package clock_test

import (
	"context"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/clock"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/sessions"
)

const day = 24 * time.Hour

func TestAJumpIsDoubtedForAsLongAsItselfAndThreeDaysAtMost(t *testing.T) {
	for jump, want := range map[time.Duration]time.Duration{day: 0, 2 * day: 2 * day, 100 * day: 3 * day} {
		m, runs := mastertest.New(t), 0
		job := m.Watch().Guard(func(context.Context) error { runs++; return nil })
		m.Check(job(t.Context()))
		m.Clock.Advance(jump)
		var waited time.Duration
		for m.Check(job(t.Context())); runs == 1 && waited < 10*day; m.Check(job(t.Context())) {
			m.Clock.Advance(time.Hour)
			waited += time.Hour
		}
		if waited != want {
			t.Errorf("after a jump of %s the job waited %s, want %s", jump, waited, want)
		}
	}
}

func TestWhatAClockThatWasAheadWroteDoesNotOutliveIt(t *testing.T) {
	m, ctx := mastertest.New(t), t.Context()
	m.Serve(routes.Publish, publish.New)
	o := m.Approved(0)
	m.Clock.Advance(100 * day)
	m.Check(m.Watch().Repair(ctx))
	_, err := o.Game("a").Publish(ctx) // from the same machine, with the same clock
	m.Check(err)
	m.Check(health.Beat(ctx, m.Store, m.Now(), health.Prober, time.Minute, ""))
	_, err = sessions.New(m.Store, m.Now).NewLink(ctx, mastertest.Admin, "https://master.test")
	m.Check(err)

	m.Clock.Advance(-100 * day)
	m.Check(m.Watch().Repair(ctx))
	live, err := m.Servers.Live(ctx)
	m.Check(err)
	pulses, err := health.All(ctx, m.Store)
	m.Check(err)
	if len(live)+len(pulses) > 0 || m.Holds("signin") {
		t.Errorf("left are the servers %v, the pulses %v, and a sign-in link: %t", live, pulses, m.Holds("signin"))
	}

	_, err = o.Game("a").Publish(ctx)
	m.Check(err)
	m.Check(m.Watch().Repair(ctx))
	if live, err := m.Servers.Live(ctx); len(live) != 1 {
		t.Errorf("a second repair left %v (%v)", live, err)
	}
}

func TestACommandOnASlowMachineIsNotBehindItsMaster(t *testing.T) {
	m := mastertest.New(t)
	slow := func() time.Time { return m.Now().Add(-time.Hour) }
	if got := clock.NotBehind(t.Context(), m.Store, slow)(); !got.Equal(slow()) {
		t.Errorf("with no pulse, the time is %s", got)
	}
	m.Check(health.Beat(t.Context(), m.Store, m.Now(), routes.PeerSync.Name, time.Minute, ""))
	if got := clock.NotBehind(t.Context(), m.Store, slow)(); !got.Equal(m.Now()) {
		t.Errorf("the time is %s, and the master's %s", got, m.Now())
	}
}
