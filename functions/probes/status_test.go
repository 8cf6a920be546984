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

func (r *rig) getStatus() client.Answer {
	answer, err := r.Client(protocol.SecretKey{}).Get(r.T.Context(), "/v1/probes/status")
	r.Check(err)
	return answer
}

func (r *rig) status() protocol.ProbingStatus {
	status, err := client.Decode[protocol.ProbingStatus](r.getStatus())
	r.Check(err)
	return status
}

func TestTheStatusCountsTheWorkAndShowsEachPulseButNoAddress(t *testing.T) {
	r := newRig(t, 12)
	lease := r.acquire("one", 8)
	r.submit(lease, 2, r.answered(lease.Jobs[0]), r.answered(lease.Jobs[1]), protocol.LeasedResult{Result: protocol.RoundOK})
	r.pass(7 * time.Second)
	r.Check(r.post(acquire, `{"worker":"two","count":1,"cut_off":true}`).Err())

	want := protocol.ProbingStatus{OK: true, Due: 10, Leased: 7, Served: 2, Rejected: 1, MasterTime: r.Now().Unix(), Probers: []protocol.HealthPulse{
		{Name: "prober/one", Age: new(int64(7))}, {Name: "prober/two", Age: new(int64(0)), Trouble: health.CutOff},
	}}
	if diff := cmp.Diff(want, r.status()); diff != "" {
		t.Errorf("the status (-want +got):\n%s", diff)
	}
	if body := string(r.getStatus().Body); strings.Contains(body, r.From.String()) || strings.Contains(body, lease.Token) {
		t.Errorf("the status shows too much: %s", body)
	}
}

func TestTheStatusNeedsNoKeyAndSaysThatNoProberHasRun(t *testing.T) {
	for settings, want := range map[string]string{
		"PROBER_KEY=": `"probers":[{"name":"prober","age":null,"stale":true}]`,
		"PROBE=false": `"probers":[]`,
	} {
		if body := string(newRig(t, 0, settings).getStatus().Body); !strings.Contains(body, want) {
			t.Errorf("with %s the status is %s, want %s", settings, body, want)
		}
	}
}

func TestTheStatusIsReadOnceInFiveSecondsAndLimitedAsTheListIs(t *testing.T) {
	r := newRig(t, 3, "LIST_RATE=600")
	r.status()
	r.Spy.Drain()
	r.Clock.Advance(4 * time.Second)
	for range 40 {
		r.status()
	}
	if calls := r.Spy.Drain(); len(calls) > 0 {
		t.Errorf("repeats called the store: %+v", calls)
	}
	if caching := r.getStatus().Header.Get("Cache-Control"); caching != "public, max-age=5" {
		t.Errorf("Cache-Control is %q", caching)
	}
	if r.Clock.Advance(time.Second); r.status().MasterTime != r.Now().Unix() {
		t.Error("the status is over 5 s old")
	}
	for range 600 {
		r.getStatus()
	}
	r.Want(protocol.CodeRateLimited, r.getStatus().Err())
}

func TestNewNamesCannotPileUpPulses(t *testing.T) {
	r := newRig(t, 0)
	for i := range health.MaxNamed {
		r.acquire(protocol.Worker(fmt.Sprint("worker", i)), 0)
		r.Clock.Advance(time.Second)
	}
	r.Want(protocol.CodeConflict, r.post(acquire, `{"worker":"extra"}`).Err())
	r.acquire("worker0", 0)
	r.Check(new(health.Pacer).Beat(t.Context(), r.Store, r.Now(), "", false))

	r.Clock.Advance(time.Minute)
	r.acquire("extra", 0)
	var names []string
	for _, p := range r.status().Probers {
		names = append(names, p.Name)
	}
	if len(names) != health.MaxNamed+1 || !slices.Contains(names, "prober/extra") || slices.Contains(names, "prober/worker1") {
		t.Errorf("the probers are %v, want extra in the place of worker1", names)
	}
}
