package probes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

func (f *fixture) getStatus() client.Answer {
	answer, err := f.Client(protocol.SecretKey{}).Get(f.T.Context(), "/v1/probes/status")
	f.Check(err)
	return answer
}

func (f *fixture) status() protocol.ProbingStatus {
	status, err := client.Decode[protocol.ProbingStatus](f.getStatus())
	f.Check(err)
	return status
}

func TestTheStatusCountsTheWorkAndShowsEachPulseButNoAddress(t *testing.T) {
	f := newFixture(t, 12)
	lease := f.acquire("one", 8)
	f.submit(lease, 2, f.answered(lease.Jobs[0]), f.answered(lease.Jobs[1]), protocol.LeasedResult{Result: protocol.RoundOK})
	f.wait(7 * time.Second)
	f.Check(f.post(acquire, `{"worker":"two","count":1,"cut_off":true}`).Err())

	want := protocol.ProbingStatus{
		OK:         true,
		Due:        10,
		Leased:     7,
		Served:     2,
		Rejected:   1,
		MasterTime: f.Now().Unix(),
		Probers: []protocol.HealthPulse{
			{Name: "prober/one", Age: new(int64(7))}, {Name: "prober/two", Age: new(int64(0)), Trouble: health.CutOff},
		},
	}
	if diff := cmp.Diff(want, f.status()); diff != "" {
		t.Errorf("the status (-want +got):\n%s", diff)
	}
	if body := string(f.getStatus().Body); strings.Contains(body, f.From.String()) || strings.Contains(body, lease.Token) {
		t.Errorf("the status shows too much: %s", body)
	}
}

func TestTheStatusNeedsNoKeyAndSaysThatNoProberHasRun(t *testing.T) {
	for settings, want := range map[string]string{
		"PROBER_KEY=": `"probers":[{"name":"prober","age":null,"stale":true}]`,
		"PROBE=false": `"probers":[]`,
	} {
		if body := string(newFixture(t, 0, settings).getStatus().Body); !strings.Contains(body, want) {
			t.Errorf("with %s the status is %s, want %s", settings, body, want)
		}
	}
}

func TestTheStatusIsReadOnceInFiveSecondsAndLimitedAsTheListIs(t *testing.T) {
	f := newFixture(t, 3, "LIST_RATE=600")
	f.status()
	f.Spy.Drain()
	f.Clock.Advance(4 * time.Second)
	for range 40 {
		f.status()
	}
	if calls := f.Spy.Drain(); len(calls) > 0 {
		t.Errorf("repeats called the store: %+v", calls)
	}
	if caching := f.getStatus().Header.Get("Cache-Control"); caching != "public, max-age=5" {
		t.Errorf("Cache-Control is %q", caching)
	}
	if f.Clock.Advance(time.Second); f.status().MasterTime != f.Now().Unix() {
		t.Error("the status is over 5 s old")
	}
	for range 600 {
		f.getStatus()
	}
	f.Want(protocol.CodeRateLimited, f.getStatus().Err())
}

func TestNewNamesCannotPileUpPulses(t *testing.T) {
	f := newFixture(t, 0)
	for i := range health.MaxNamedProbers {
		f.acquire(protocol.Worker(fmt.Sprint("worker", i)), 0)
		f.Clock.Advance(time.Second)
	}
	f.Want(protocol.CodeConflict, f.post(acquire, `{"worker":"extra"}`).Err())
	f.acquire("worker0", 0)
	f.Check(new(health.PulseThrottle).Beat(t.Context(), f.Store, f.Now(), "", false))

	f.Clock.Advance(time.Minute)
	f.acquire("extra", 0)
	var names []string
	for _, p := range f.status().Probers {
		names = append(names, p.Name)
	}
	if len(names) != health.MaxNamedProbers+1 || !slices.Contains(names, "prober/extra") ||
		slices.Contains(names, "prober/worker1") {
		t.Errorf("the probers are %v, want extra in the place of worker1", names)
	}
}
