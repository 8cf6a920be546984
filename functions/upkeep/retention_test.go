package upkeep_test

import (
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/clock"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

const day = 24 * time.Hour

// newUpkeep returns a master, and a function that moves its clock and runs upkeep.
func newUpkeep(t *testing.T) (*mastertest.Master, func(time.Duration)) {
	m := mastertest.New(t, "DISCORD_GUILD=1", "DISCORD_CHANNEL=2")
	m.Serve(routes.Publish, publish.New)
	job := m.Monitor.Track(routes.Upkeep.Name, routes.Upkeep.Schedule.Every, m.Serve(routes.Upkeep, upkeep.New).Job)
	return m, func(d time.Duration) {
		t.Helper()
		m.RunFor(d)
		m.Check(job(t.Context()))
	}
}

func TestServersRecordsAndAddressesGoOnTime(t *testing.T) {
	m, after := newUpkeep(t)
	o := m.Approved(0)
	closed, silent, flagged := o.Game("closed"), o.Game("silent"), o.Game("flagged")
	for _, instance := range []protocol.Instance{closed.Instance, silent.Instance, flagged.Instance} {
		_, err := o.Game(instance).Publish(t.Context())
		m.Check(err)
	}
	_, err := closed.Close(t.Context())
	m.Check(err)
	_, err = m.Servers.Hide(t.Context(), mastertest.Admin, m.Ref(flagged.ID()), "", 0)
	m.Check(err)

	address := string(m.From.AsSlice())
	for _, step := range []struct {
		wait    time.Duration
		records int
		address bool
	}{
		{time.Hour - time.Second, 3, true}, {time.Second, 2, true},
		{23*time.Hour - time.Second, 2, true}, {time.Second, 1, true},
		{5 * day, 1, true}, {day - 5*time.Minute, 1, false}, {1000 * day, 1, false},
	} {
		after(step.wait)
		records, err := m.Memory.Range(t.Context(), store.Query{Kind: store.Server})
		if err != nil || len(records) != step.records || m.Holds(address) != step.address {
			t.Fatalf("%+v: there are %d records, and an address: %t", step, len(records), m.Holds(address))
		}
	}
	for _, it := range m.Memory.Items(store.Live) {
		if it.Kind == store.PublisherLock || it.Kind == store.HostKeyLock {
			t.Errorf("a %s is left", it.Kind.Name)
		}
	}
}

func TestTheHistorysSamplesGoOnTime(t *testing.T) {
	m, after := newUpkeep(t)
	_, err := m.Approved(0).Game("main").Publish(t.Context())
	m.Check(err)
	m.Probe(true)
	m.Check(m.History.Sample(t.Context(), m.List))
	for _, step := range []struct {
		wait    time.Duration
		samples int
	}{{2 * day, 1}, {4 * time.Hour, 0}} {
		after(step.wait)
		samples, err := m.Memory.Range(t.Context(), store.Query{Kind: store.HistorySample})
		if err != nil || len(samples) != step.samples {
			t.Fatalf("%+v: there are %d samples, %v", step, len(samples), err)
		}
	}
}

func TestADeniedApplicationGoesWithItsContact(t *testing.T) {
	for what, wait := range map[string]time.Duration{"on time": 0, "after upkeep was down": 10 * day} {
		t.Run(what, func(t *testing.T) {
			m, after := newUpkeep(t)
			key := protocol.GenerateKey()
			contact := registry.Contact{DiscordID: "80351110224678912", DiscordName: "some_applicant"}
			a, pending := m.Apply(key, contact), m.Apply(protocol.GenerateKey(), registry.Contact{})
			after(5 * day)
			_, err := m.Applications.Deny(t.Context(), mastertest.Admin, a.ID, "no")
			m.Check(err)

			after(30*day - time.Second)
			_, err = m.Applications.Get(t.Context(), a.ID)
			m.Check(err)
			m.Clock.Advance(wait)
			after(time.Second + min(wait, clock.MaxDoubt))
			for _, trace := range []string{contact.DiscordID, contact.DiscordName, key.Public().String()} {
				if m.Holds(trace) {
					t.Errorf("%s is still stored", trace)
				}
			}
			_, err = m.Applications.Get(t.Context(), pending.ID)
			m.Check(err)
		})
	}
}

func TestASilentProberAndAStalledJobRaiseAlarms(t *testing.T) {
	m, after := newUpkeep(t)
	alarms := func() (prober, job int) {
		log := m.Logged.String()
		return strings.Count(log, routes.SilentProber.Message), strings.Count(log, routes.StalledJob.Message)
	}
	after(0) // just started
	for _, name := range []string{health.Prober, routes.Notify.Name} {
		m.Check(health.Beat(t.Context(), m.Store, m.Now(), name, time.Minute, ""))
	}
	m.Check(health.Beat(t.Context(), m.Store, m.Now(), routes.History.Name, time.Hour, ""))
	after(time.Minute)
	if prober, job := alarms(); prober+job != 0 {
		t.Fatalf("false alarms: %s", m.Logged)
	}
	after(5 * time.Minute)
	if prober, job := alarms(); prober != 1 || job != 1 {
		t.Errorf("the alarms: %s", m.Logged)
	}
}
