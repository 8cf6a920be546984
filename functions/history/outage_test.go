package history_test

import (
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/history"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestAListThatAnOutageEmptiedIsNotSampled(t *testing.T) {
	m := mastertest.New(t, "PROBE=false")
	check, sample := m.Serve(routes.Publish, publish.New).Job, m.Serve(routes.History, history.New).Job
	sampled := func() (wrote bool) {
		m.Check(check(t.Context()))
		m.Spy.Drain()
		m.Check(sample(t.Context()))
		for _, call := range m.Spy.Drain() {
			wrote = wrote || call.Method == storetest.Commit && call.Touches(store.HistorySample)
		}
		return wrote
	}
	_, err := m.Approved(0).Game("main").Publish(t.Context())
	m.Check(err)
	if !sampled() {
		t.Fatal("a healthy list was not sampled")
	}
	m.Clock.Advance(3 * time.Minute) // in which nothing could be written
	if sampled() {
		t.Error("the list was sampled before its server had time to come back")
	}
	m.Clock.Advance(time.Minute)
	if !sampled() {
		t.Error("a list that is really empty was not sampled")
	}
}

func TestSamplingGoesOnAfterAWeekendOffButWaitsAfterALeap(t *testing.T) {
	const day = 24 * time.Hour
	for off, want := range map[time.Duration]bool{3 * day: true, 100 * day: false} {
		m := mastertest.New(t, "PROBE=false")
		m.Serve(routes.Publish, publish.New)
		sample, o := m.Serve(routes.History, history.New).Job, m.Approved(0)
		for _, step := range []time.Duration{0, off} {
			m.Clock.Advance(step)
			_, err := o.Game("main").Publish(t.Context())
			m.Check(err)
			m.Spy.Drain()
			m.Check(sample(t.Context()))
		}
		got := slices.ContainsFunc(m.Spy.Drain(), func(call storetest.Call) bool {
			return call.Method == storetest.Commit && call.Touches(store.HistorySample)
		})
		if got != want {
			t.Errorf("after %s, sampled: %t", off, got)
		}
	}
}
