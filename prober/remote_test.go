package prober_test

import (
	"io"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func wantCalls(t *testing.T, got, want map[string]int) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// countRequests returns a function that gives the work's requests since its last call, by route.
func countRequests(work *prober.Remote) func() map[string]int {
	var mu sync.Mutex
	counts, inner := map[string]int{}, work.Client.HTTP.Transport
	work.Client.HTTP.Transport = transport(func(r *http.Request) (*http.Response, error) {
		mu.Lock()
		counts[path.Base(r.URL.Path)]++
		mu.Unlock()
		return inner.RoundTrip(r)
	})
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		last := counts
		counts = map[string]int{}
		return last
	}
}

func TestAnIdleWorkerAsksEveryFiveSecondsAtOneSmallReadEach(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		work := f.remoteWork("one")
		requests := countRequests(work)
		f.start(work)
		f.pass(time.Second)
		requests()
		f.Spy.Drain()
		f.pass(time.Minute)
		calls := requests()
		for _, call := range f.Spy.Drain() {
			calls[string(call.Method)+" "+call.Keys[0].Kind.Name]++
		}
		wantCalls(t, calls, map[string]int{"acquire": 12, "get stamp": 12, "range server": 2, "get pulse": 2,
			"commit pulse": 2})
	})
}

func TestABusyWorkerAsksUntilThereIsNoMoreAndSendsResultsTogether(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		operator := f.Approved(150)
		for i := range 150 {
			f.gameAt(operator, nthAddress(i))
		}
		work := f.remoteWork("one")
		requests := countRequests(work)
		f.start(work)
		f.wantListedFor(time.Second)
		wantCalls(t, requests(), map[string]int{"acquire": 3, "submit": 3})
	}, "PUBLISH_RATE=1000")
}

func TestAWorkerKilledInMidLeaseDelaysItsProbesAndLosesNone(t *testing.T) {
	for _, successor := range []protocol.Worker{"another", "first"} {
		withFixture(t, func(t *testing.T, f *fixture) {
			g, _ := f.game(), f.game()
			first := f.remoteProber("first")
			first.Block(true)
			f.pass(time.Second)
			first.kill()
			second := f.remoteProber(successor)
			f.pass(probing.LeaseDuration - 2*time.Second)
			f.wantCause(g, status.CausePending)
			if len(first.Sent()) != 2 || len(second.Sent()) != 0 {
				t.Errorf("the workers sent %d and %d probes during the lease, want 2 and 0", len(first.Sent()),
					len(second.Sent()))
			}
			f.pass(probing.RetryDelay + 5*time.Second)
			f.wantListedFor(time.Second)
		})
	}
}

func TestAWorkerProbesPrivateAddressesOnlyIfAllowed(t *testing.T) {
	for _, private := range []bool{false, true} {
		withFixture(t, func(t *testing.T, f *fixture) {
			g := f.gameAt(f.Approved(0), netip.MustParseAddrPort("192.168.1.1:2302"))
			f.private = private
			p := f.remoteProber("one")
			f.pass(time.Second)
			if f.listed(g) != private || len(p.Sent()) > 0 != private {
				t.Errorf("with Private %t it sent %d probes, and the server is listed: %t", private, len(p.Sent()),
					f.listed(g))
			}
		})
	}
}

func TestAWorkerWithTheWrongKeySaysSoOnceAndShowsNoKey(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		work := f.remoteWork("one")
		work.Key = "not-the-masters-secret"
		requests := countRequests(work)
		f.start(work)
		f.pass(59 * time.Second)
		wantCalls(t, requests(), map[string]int{"acquire": 12})
		if log := f.Logged.String(); strings.Count(log, "MASTER_PROBER_KEY") != 1 || strings.Contains(log, "secret") {
			t.Errorf("the log has:\n%s", log)
		}
	})
}

// The figure in docs/cost.md comes from this test's log.
func TestAWorkerOfTwentyServersCostsUnderADollarAMonth(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		work := f.remoteWork("one")
		requests := countRequests(work)
		p := f.start(work)
		for range 20 {
			f.game()
			f.pass(15 * time.Second) // the costliest case: a lease for each probe
		}
		measure := func() (reads, writes int) {
			f.Spy.Drain()
			f.pass(10 * time.Minute)
			for _, call := range f.Spy.Drain() {
				switch call.Method {
				case storetest.Get:
					reads += len(call.Keys)
				case storetest.Range:
					reads += 5 // 20 records of 1 KB at most
				default:
					writes++ // each is one item, of under 1 KB
				}
			}
			return reads, writes
		}
		requests()
		reads, writes := measure()
		calls := requests()
		p.kill()
		heartbeatReads, heartbeatWrites := measure()
		reads, writes, asked := reads-heartbeatReads, writes-heartbeatWrites, calls["acquire"]+calls["submit"]

		const perRequest = 0.20 + 0.25*0.050*13.3334 // Lambda, at 256 MB for 50 ms; dollars a million
		monthly := (float64(reads)*0.125 + float64(writes)*0.625 + float64(asked)*perRequest) * 6 * 730 / 1e6
		t.Logf("10 minutes: %v, %d read units, %d write units: $%.2f a month", calls, reads, writes, monthly)
		if calls["submit"] < 38 || monthly >= 1 {
			t.Error("want a submission for each of about 40 probes, for under $1 a month")
		}
	})
}

func FuzzAWorkerTakesOnlyWellFormedLeases(f *testing.F) {
	lease, _ := protocol.Marshal(protocol.Lease{OK: true, Token: "0-A", Jobs: []protocol.LeasedJob{{
		Server: "4c5f15237c866f6f", ProbeTarget: protocol.ProbeTarget{Address: gameAddress},
		Probe: protocol.Probe{Master: masterID}.Packet(),
	}}})
	for _, seed := range []string{string(lease), `{"ok":true,"jobs":[]}`,
		`{"ok":true,"jobs":[{"server_id":"\u001b[2J"}]}`, `{}`, `<html>`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		work := &prober.Remote{Client: client.New(protocol.Master{URL: "https://master.test"}, protocol.SecretKey{})}
		work.Client.HTTP.Transport = transport(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		rounds, wait, err := work.Next(t.Context(), false)
		if body == string(lease) && len(rounds) != 1 || err != nil && len(rounds) > 0 ||
			wait == 0 && len(rounds) != protocol.MaxLeaseJobs {
			t.Fatalf("got %d rounds, a wait of %s and %v", len(rounds), wait, err)
		}
		for _, round := range rounds {
			if !round.Job.ID.Valid() || round.Job.Source.IsValid() {
				t.Errorf("took %+v", round.Job)
			}
		}
	})
}
