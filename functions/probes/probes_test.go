package probes_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/probes"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

const (
	key     = "a-secret-for-remote-probers"
	acquire = "/v1/probes/acquire"
	submit  = "/v1/probes/submit"
)

// fixture is a master, and one publisher's games.
type fixture struct {
	*mastertest.Master
	operator mastertest.Operator
	games    []*gamesim.Game
}

func newFixture(t *testing.T, games int, settings ...string) *fixture {
	f := &fixture{Master: mastertest.New(t, append([]string{"PROBER_KEY=" + key}, settings...)...)}
	f.Serve(routes.Publish, publish.New)
	f.Serve(routes.Probes, probes.New)
	f.operator = f.Approved(100)
	for i := range games {
		f.games = append(f.games, f.operator.Game(protocol.Instance(fmt.Sprint("game", i))))
	}
	f.wait(0)
	return f
}

// twin returns the fixture as another process of the function serves it.
func (f *fixture) twin() *fixture {
	twin := &fixture{f.Twin("PROBER_KEY=" + key), f.operator, f.games}
	twin.Serve(routes.Probes, probes.New)
	return twin
}

// pass moves the clock, and keeps the games live.
func (f *fixture) wait(d time.Duration) {
	for first := true; first || d > 0; first = false {
		step := min(d, time.Minute)
		f.Clock.Advance(step)
		d -= step
		for _, g := range f.games {
			_, err := g.Publish(f.T.Context())
			f.Check(err)
		}
	}
}

func (f *fixture) send(c *client.Client, path, authorization, body string) client.Answer {
	req, err := c.Request(f.T.Context(), http.MethodPost, path, []byte(body))
	f.Check(err)
	req.Header.Set("Authorization", authorization)
	answer, err := c.Do(req)
	f.Check(err)
	return answer
}

func (f *fixture) post(path, body string) client.Answer {
	return f.send(f.Client(protocol.SecretKey{}), path, "Bearer "+key, body)
}

// held is a lease in a worker's hands.
type held struct {
	protocol.Lease
	worker protocol.Worker
}

func (f *fixture) acquire(worker protocol.Worker, wantJobs int) held {
	f.T.Helper()
	lease, err := client.Decode[protocol.Lease](f.post(acquire, fmt.Sprintf(`{"worker":%q}`, worker)))
	if f.Check(err); len(lease.Jobs) != wantJobs {
		f.T.Fatalf("%s was leased %d jobs, want %d", worker, len(lease.Jobs), wantJobs)
	}
	return held{lease, worker}
}

func (f *fixture) trySubmit(lease held, results ...protocol.LeasedResult) (protocol.Receipt, error) {
	body, err := protocol.Marshal(protocol.Submission{Worker: lease.worker, Token: lease.Token, Results: results})
	f.Check(err)
	return client.Decode[protocol.Receipt](f.post(submit, string(body)))
}

func (f *fixture) submit(lease held, wantServed int, results ...protocol.LeasedResult) {
	f.T.Helper()
	receipt, err := f.trySubmit(lease, results...)
	if f.Check(err); receipt.Served != wantServed || receipt.Rejected != len(results)-wantServed {
		f.T.Fatalf("the receipt of %d results is %+v, want %d served", len(results), receipt, wantServed)
	}
}

func answeredBy(signer protocol.SecretKey, job protocol.LeasedJob) protocol.LeasedResult {
	probe, _ := protocol.ParseProbe(job.Probe)
	return protocol.LeasedResult{Server: job.Server, Result: protocol.RoundOK, Answer: probe.Answer(signer).Packet()}
}

func (f *fixture) answered(job protocol.LeasedJob) protocol.LeasedResult {
	return answeredBy(f.operator.Key, job)
}

// miss has a worker lease the one due job, and report no answer.
func (f *fixture) miss(worker protocol.Worker, result protocol.RoundResult, symptom string) {
	f.T.Helper()
	lease := f.acquire(worker, 1)
	f.submit(lease, 1, protocol.LeasedResult{Server: lease.Jobs[0].Server, Result: result, Symptom: symptom})
}

func (f *fixture) wantCauses(want ...protocol.Cause) {
	f.T.Helper()
	reports, err := f.Status.Reports(f.T.Context(), f.operator.ID)
	f.Check(err)
	var got []protocol.Cause
	for _, report := range reports {
		got = append(got, report.Explanation.Cause)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.T.Fatalf("the servers are %v, want %v", got, want)
	}
}

func TestBothRoutesNeedHTTPSAndTheKey(t *testing.T) {
	for _, path := range []string{acquire, submit} {
		for name, c := range map[string]struct {
			setting, authorization string
			plain                  bool
			status                 int
			code                   protocol.Code
		}{
			"unset":           {"", "Bearer ", false, 503, protocol.CodeUnavailable},
			"unset, with one": {"", "Bearer " + key, false, 503, protocol.CodeUnavailable},
			"none":            {key, "", false, 401, protocol.CodeUnauthorized},
			"wrong":           {key, "Bearer " + key + "x", false, 401, protocol.CodeUnauthorized},
			"another scheme":  {key, "Basic " + key, false, 401, protocol.CodeUnauthorized},
			"plain HTTP":      {key, "Bearer " + key, true, 403, protocol.CodeTLSRequired},
		} {
			t.Run(name, func(t *testing.T) {
				f := newFixture(t, 1, "PROBER_KEY="+c.setting)
				caller := f.Client(protocol.SecretKey{})
				if c.plain {
					caller.Master.URL = "http://master.test"
				}
				f.Spy.Drain()
				answer := f.send(caller, path, c.authorization, `{"worker":"one","token":"0-A","results":[]}`)
				if f.Want(c.code, answer.Err()); answer.Status != c.status || len(f.Spy.Drain()) > 0 {
					t.Errorf("%s answered %d, want %d with no call to the store", path, answer.Status, c.status)
				}
			})
		}
	}
}

func TestTheKeyMayComeFromTheVaultUnlessItIsShort(t *testing.T) {
	for stored, want := range map[string]protocol.Code{key: "", "short": protocol.CodeUnavailable} {
		f := newFixture(t, 0, "PROBER_KEY=")
		f.Check(f.Vault.Put(t.Context(), config.ProberKey, stored))
		f.Want(want, f.send(f.Client(protocol.SecretKey{}), acquire, "bearer "+stored, `{"worker":"one"}`).Err())
	}
}

func TestGuessesAtTheKeyAreLimited(t *testing.T) {
	f := newFixture(t, 0)
	caller := f.Client(protocol.SecretKey{})
	for range 1200 {
		f.Want(protocol.CodeUnauthorized, f.send(caller, acquire, "Bearer guess", "").Err())
	}
	f.Want(protocol.CodeRateLimited, f.send(caller, acquire, "Bearer guess", "").Err())
}

func TestABadBodyIsRefusedByItsFieldAndChangesNothing(t *testing.T) {
	results := func(list string) string { return `{"worker":"one","token":"0-A","results":` + list + `}` }
	for _, c := range []struct{ path, body, says string }{
		{acquire, `[]`, "one JSON object"},
		{acquire, `{}`, "worker is required"},
		{acquire, `{"worker":"8.8.4.4"}`, "worker must be"},
		{acquire, `{"worker":"one","count":0}`, "count must be"},
		{acquire, `{"worker":"one","count":65}`, "count must be"},
		{acquire, `{"worker":"one","stray":1000000000}`, "stray must be"},
		{submit, `{"worker":"one","results":[]}`, "token is required"},
		{submit, `{"worker":"one","token":"0-A"}`, "results is required"},
		{submit, results(`[{"result":"fine"}]`), "results must each"},
		{submit, results(`[{"result":"ok","answer":"not base64"}]`), "results must be"},
		{submit, results(`[` + strings.Repeat(`{"result":"held"},`, 64) + `{"result":"held"}]`), "up to 64"},
		{submit, results(strings.Repeat(" ", protocol.MaxSubmission) + `[]`), "the body is over"},
	} {
		f := newFixture(t, 1)
		f.Spy.Drain()
		if err := f.post(c.path, c.body).Err(); err == nil || !strings.Contains(err.Error(), c.says) || len(f.Spy.Drain()) > 0 {
			t.Errorf("%.60s got %v, want %q with no call to the store", c.body, err, c.says)
		}
	}
}

func TestALeaseHasEightJobsUnlessAskedAndNoneOfAnothers(t *testing.T) {
	f := newFixture(t, 75)
	jobs := f.acquire("one", 8).Jobs
	most, err := client.Decode[protocol.Lease](f.post(acquire, `{"worker":"two","count":64}`))
	f.Check(err)
	jobs = slices.Concat(jobs, most.Jobs, f.acquire("one", 3).Jobs)
	servers, probes := map[protocol.ServerID]bool{}, map[string]bool{}
	for _, job := range jobs {
		servers[job.Server], probes[string(job.Probe)] = true, true
		if job.Address != netip.AddrPortFrom(f.From, 2302) || job.Key != f.operator.Key.Public() {
			t.Fatalf("a job is %+v", job)
		}
	}
	if len(servers) != 75 || len(probes) != 75 {
		t.Errorf("%d servers were leased with %d nonces, want 75 of each", len(servers), len(probes))
	}
	if none := f.post(
		acquire,
		`{"worker":"two"}`,
	); !strings.Contains(string(none.Body), `"jobs":[]`) ||
		none.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("with no work the answer is %s, with %v", none.Body, none.Header)
	}
}

func TestAMasterThatDoesNotProbeLeasesNothing(t *testing.T) {
	newFixture(t, 1, "PROBE=false").acquire("one", 0)
}

func TestOfTwoWorkersThatAskAtOnceOneGetsTheJob(t *testing.T) {
	f := newFixture(t, 1)
	twin := f.twin()
	f.Spy.Before(
		func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Lease) },
		func() { twin.acquire("two", 1) },
	)
	f.acquire("one", 0)
}

func TestOnlyTheServersOwnAnswerToThisLeaseListsIt(t *testing.T) {
	f := newFixture(t, 1)
	old := f.acquire("one", 1)
	f.wait(time.Minute)
	lease := f.acquire("one", 1)
	job := lease.Jobs[0]
	forMaster := job
	probe, _ := protocol.ParseProbe(job.Probe)
	forMaster.Probe = protocol.Probe{Master: f.operator.Key.Public().ID(), Nonce: probe.Nonce}.Packet()
	for _, claim := range []protocol.LeasedResult{
		{Server: job.Server, Result: protocol.RoundOK},
		{Server: job.Server, Result: protocol.RoundOK, Answer: job.Probe},
		answeredBy(protocol.GenerateKey(), job),
		f.answered(old.Jobs[0]),
		f.answered(forMaster),
	} {
		f.submit(lease, 0, claim)
		f.wantCauses(status.CausePending)
	}
	f.submit(lease, 1, f.answered(job))
	f.wantCauses(status.CauseListed)
}

func TestOneServersAnswerDoesNotListItsSibling(t *testing.T) {
	f := newFixture(t, 2)
	lease := f.acquire("one", 2)
	borrowed := f.answered(lease.Jobs[0])
	borrowed.Server = lease.Jobs[1].Server
	f.submit(lease, 0, borrowed)
	f.wantCauses(status.CausePending, status.CausePending)
}

func TestResultsOutsideTheLeaseAreIgnoredAndCounted(t *testing.T) {
	f := newFixture(t, 9)
	others, own := f.acquire("one", 8), f.acquire("one", 1)
	f.submit(own, 1, f.answered(others.Jobs[0]), f.answered(own.Jobs[0]), f.answered(own.Jobs[0]),
		protocol.LeasedResult{Server: others.Jobs[1].Server, Result: protocol.RoundFailed})
	f.wantCauses(append([]protocol.Cause{status.CauseListed}, slices.Repeat([]protocol.Cause{status.CausePending}, 8)...)...)
	if status := f.status(); status.Served != 1 || status.Rejected != 3 {
		t.Errorf("the status is %+v, want 1 served and 3 rejected", status)
	}
}

func TestAnUnknownExpiredOrOtherWorkersTokenIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*fixture, *held){
		"unknown":        func(_ *fixture, l *held) { l.Token += "A" },
		"empty":          func(_ *fixture, l *held) { l.Token = "" },
		"long":           func(_ *fixture, l *held) { l.Token = strings.Repeat("0", 4000) + "-A" },
		"another worker": func(_ *fixture, l *held) { l.worker = "two" },
		"expired":        func(f *fixture, _ *held) { f.wait(probing.LeaseDuration) },
		"its slot reused": func(f *fixture, _ *held) {
			f.wait(time.Minute)
			f.acquire("one", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			lease := f.acquire("one", 1)
			spoil(f, &lease)
			_, err := f.trySubmit(lease, f.answered(lease.Jobs[0]))
			f.Want(protocol.CodeBadLease, err)
			if f.wantCauses(status.CausePending); f.status().Rejected != 1 {
				t.Error("the result was not counted as rejected")
			}
		})
	}
}

func TestAnExpiredLeasesWorkGoesOutAgainToOthersFirst(t *testing.T) {
	f := newFixture(t, 1)
	f.acquire("one", 1)
	f.wait(probing.LeaseDuration - time.Second)
	f.acquire("two", 0)
	f.wait(time.Second)
	f.acquire("one", 0)
	f.acquire("two", 1)
}

func TestAResultFromBeforeARestartOrACloseChangesNothing(t *testing.T) {
	f := newFixture(t, 2)
	lease := f.acquire("one", 2)
	f.games[0] = f.operator.Game(f.games[0].Instance)
	f.wait(5 * time.Second)
	_, err := f.games[1].Close(t.Context())
	f.Check(err)
	f.submit(lease, 2, f.answered(lease.Jobs[0]), f.answered(lease.Jobs[1]))
	f.wantCauses(servers.CauseClosed, status.CausePending)
	f.acquire("one", 1)
}

func TestAProbeThatAnotherProcessFinishedIsNotLeasedAgain(t *testing.T) {
	f := newFixture(t, 1)
	f.Probe(true)
	f.wait(299 * time.Second)
	f.acquire("one", 0)
	f.Clock.Advance(time.Second)
	f.Probe(true) // which leaves the stamp alone
	f.acquire("one", 0)
}

func TestLeasesHoldNoAddressAndUseTheirKeysAgain(t *testing.T) {
	f := newFixture(t, 1)
	f.Spy.Drain()
	for range 5 {
		f.acquire("one", 1)
		f.wait(time.Minute)
	}
	keys := map[store.Key]int{}
	for _, call := range f.Spy.Drain() {
		for _, w := range call.Writes {
			if w.Kind == store.Lease {
				if keys[w.Key]++; strings.Contains(string(w.Data), f.From.String()) {
					t.Errorf("a lease holds %s", w.Data)
				}
			}
		}
	}
	if len(keys) != 1 {
		t.Errorf("five leases in turn were stored as %v, want one key", keys)
	}
}
