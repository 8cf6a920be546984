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

// rig is a master, and one publisher's games.
type rig struct {
	*mastertest.Master
	operator mastertest.Operator
	games    []*gamesim.Game
}

func newRig(t *testing.T, games int, settings ...string) *rig {
	r := &rig{Master: mastertest.New(t, append([]string{"PROBER_KEY=" + key}, settings...)...)}
	r.Serve(routes.Publish, publish.New)
	r.Serve(routes.Probes, probes.New)
	r.operator = r.Approved(100)
	for i := range games {
		r.games = append(r.games, r.operator.Game(protocol.Instance(fmt.Sprint("game", i))))
	}
	r.pass(0)
	return r
}

// twin returns the rig as another process of the function serves it.
func (r *rig) twin() *rig {
	twin := &rig{r.Twin("PROBER_KEY=" + key), r.operator, r.games}
	twin.Serve(routes.Probes, probes.New)
	return twin
}

// pass moves the clock, and keeps the games live.
func (r *rig) pass(d time.Duration) {
	for first := true; first || d > 0; first = false {
		step := min(d, time.Minute)
		r.Clock.Advance(step)
		d -= step
		for _, g := range r.games {
			_, err := g.Publish(r.T.Context())
			r.Check(err)
		}
	}
}

func (r *rig) send(c *client.Client, path, authorization, body string) client.Answer {
	req, err := c.Request(r.T.Context(), http.MethodPost, path, []byte(body))
	r.Check(err)
	req.Header.Set("Authorization", authorization)
	answer, err := c.Do(req)
	r.Check(err)
	return answer
}

func (r *rig) post(path, body string) client.Answer {
	return r.send(r.Client(protocol.SecretKey{}), path, "Bearer "+key, body)
}

// held is a lease in a worker's hands.
type held struct {
	protocol.Lease
	worker protocol.Worker
}

func (r *rig) acquire(worker protocol.Worker, wantJobs int) held {
	r.T.Helper()
	lease, err := client.Decode[protocol.Lease](r.post(acquire, fmt.Sprintf(`{"worker":%q}`, worker)))
	if r.Check(err); len(lease.Jobs) != wantJobs {
		r.T.Fatalf("%s was leased %d jobs, want %d", worker, len(lease.Jobs), wantJobs)
	}
	return held{lease, worker}
}

func (r *rig) trySubmit(lease held, results ...protocol.LeasedResult) (protocol.Receipt, error) {
	body, err := protocol.Marshal(protocol.Submission{Worker: lease.worker, Token: lease.Token, Results: results})
	r.Check(err)
	return client.Decode[protocol.Receipt](r.post(submit, string(body)))
}

func (r *rig) submit(lease held, wantServed int, results ...protocol.LeasedResult) {
	r.T.Helper()
	receipt, err := r.trySubmit(lease, results...)
	if r.Check(err); receipt.Served != wantServed || receipt.Rejected != len(results)-wantServed {
		r.T.Fatalf("the receipt of %d results is %+v, want %d served", len(results), receipt, wantServed)
	}
}

func answeredBy(signer protocol.SecretKey, job protocol.LeasedJob) protocol.LeasedResult {
	probe, _ := protocol.ParseProbe(job.Probe)
	return protocol.LeasedResult{Server: job.Server, Result: protocol.RoundOK, Answer: probe.Answer(signer).Packet()}
}

func (r *rig) answered(job protocol.LeasedJob) protocol.LeasedResult {
	return answeredBy(r.operator.Key, job)
}

// miss has a worker lease the one due job, and report no answer.
func (r *rig) miss(worker protocol.Worker, result protocol.RoundResult, symptom string) {
	r.T.Helper()
	lease := r.acquire(worker, 1)
	r.submit(lease, 1, protocol.LeasedResult{Server: lease.Jobs[0].Server, Result: result, Symptom: symptom})
}

func (r *rig) wantCauses(want ...protocol.Cause) {
	r.T.Helper()
	reports, err := r.Status.Reports(r.T.Context(), r.operator.ID)
	r.Check(err)
	var got []protocol.Cause
	for _, report := range reports {
		got = append(got, report.Explanation.Cause)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.T.Fatalf("the servers are %v, want %v", got, want)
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
				r := newRig(t, 1, "PROBER_KEY="+c.setting)
				caller := r.Client(protocol.SecretKey{})
				if c.plain {
					caller.Master.URL = "http://master.test"
				}
				r.Spy.Drain()
				answer := r.send(caller, path, c.authorization, `{"worker":"one","token":"0-A","results":[]}`)
				if r.Want(c.code, answer.Err()); answer.Status != c.status || len(r.Spy.Drain()) > 0 {
					t.Errorf("%s answered %d, want %d with no call to the store", path, answer.Status, c.status)
				}
			})
		}
	}
}

func TestTheKeyMayComeFromTheVaultUnlessItIsShort(t *testing.T) {
	for stored, want := range map[string]protocol.Code{key: "", "short": protocol.CodeUnavailable} {
		r := newRig(t, 0, "PROBER_KEY=")
		r.Check(r.Vault.Put(t.Context(), config.ProberKey, stored))
		r.Want(want, r.send(r.Client(protocol.SecretKey{}), acquire, "bearer "+stored, `{"worker":"one"}`).Err())
	}
}

func TestGuessesAtTheKeyAreLimited(t *testing.T) {
	r := newRig(t, 0)
	caller := r.Client(protocol.SecretKey{})
	for range 1200 {
		r.Want(protocol.CodeUnauthorized, r.send(caller, acquire, "Bearer guess", "").Err())
	}
	r.Want(protocol.CodeRateLimited, r.post(acquire, `{"worker":"one"}`).Err())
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
		r := newRig(t, 1)
		r.Spy.Drain()
		if err := r.post(c.path, c.body).Err(); err == nil || !strings.Contains(err.Error(), c.says) || len(r.Spy.Drain()) > 0 {
			t.Errorf("%.60s got %v, want %q with no call to the store", c.body, err, c.says)
		}
	}
}

func TestALeaseHasEightJobsUnlessAskedAndNoneOfAnothers(t *testing.T) {
	r := newRig(t, 75)
	jobs := r.acquire("one", 8).Jobs
	most, err := client.Decode[protocol.Lease](r.post(acquire, `{"worker":"two","count":64}`))
	r.Check(err)
	jobs = slices.Concat(jobs, most.Jobs, r.acquire("one", 3).Jobs)
	servers, probes := map[protocol.ServerID]bool{}, map[string]bool{}
	for _, job := range jobs {
		servers[job.Server], probes[string(job.Probe)] = true, true
		if job.Address != netip.AddrPortFrom(r.From, 2302) || job.Key != r.operator.Key.Public() {
			t.Fatalf("a job is %+v", job)
		}
	}
	if len(servers) != 75 || len(probes) != 75 {
		t.Errorf("%d servers were leased with %d nonces, want 75 of each", len(servers), len(probes))
	}
	if none := r.post(acquire, `{"worker":"two"}`); !strings.Contains(string(none.Body), `"jobs":[]`) || none.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("with no work the answer is %s, with %v", none.Body, none.Header)
	}
}

func TestAMasterThatDoesNotProbeLeasesNothing(t *testing.T) {
	newRig(t, 1, "PROBE=false").acquire("one", 0)
}

func TestOfTwoWorkersThatAskAtOnceOneGetsTheJob(t *testing.T) {
	r := newRig(t, 1)
	twin := r.twin()
	r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Lease) }, func() { twin.acquire("two", 1) })
	r.acquire("one", 0)
}

func TestOnlyTheServersOwnAnswerToThisLeaseListsIt(t *testing.T) {
	r := newRig(t, 1)
	old := r.acquire("one", 1)
	r.pass(time.Minute)
	lease := r.acquire("one", 1)
	job := lease.Jobs[0]
	forMaster := job
	probe, _ := protocol.ParseProbe(job.Probe)
	forMaster.Probe = protocol.Probe{Master: r.operator.Key.Public().ID(), Nonce: probe.Nonce}.Packet()
	for _, claim := range []protocol.LeasedResult{
		{Server: job.Server, Result: protocol.RoundOK},
		{Server: job.Server, Result: protocol.RoundOK, Answer: job.Probe},
		answeredBy(protocol.GenerateKey(), job),
		r.answered(old.Jobs[0]),
		r.answered(forMaster),
	} {
		r.submit(lease, 0, claim)
		r.wantCauses(status.CausePending)
	}
	r.submit(lease, 1, r.answered(job))
	r.wantCauses(status.CauseListed)
}

func TestOneServersAnswerDoesNotListItsSibling(t *testing.T) {
	r := newRig(t, 2)
	lease := r.acquire("one", 2)
	borrowed := r.answered(lease.Jobs[0])
	borrowed.Server = lease.Jobs[1].Server
	r.submit(lease, 0, borrowed)
	r.wantCauses(status.CausePending, status.CausePending)
}

func TestResultsOutsideTheLeaseAreIgnoredAndCounted(t *testing.T) {
	r := newRig(t, 9)
	others, own := r.acquire("one", 8), r.acquire("one", 1)
	r.submit(own, 1, r.answered(others.Jobs[0]), r.answered(own.Jobs[0]), r.answered(own.Jobs[0]),
		protocol.LeasedResult{Server: others.Jobs[1].Server, Result: protocol.RoundFailed})
	r.wantCauses(append([]protocol.Cause{status.CauseListed}, slices.Repeat([]protocol.Cause{status.CausePending}, 8)...)...)
	if status := r.status(); status.Served != 1 || status.Rejected != 3 {
		t.Errorf("the status is %+v, want 1 served and 3 rejected", status)
	}
}

func TestAnUnknownExpiredOrOtherWorkersTokenIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*rig, *held){
		"unknown":        func(_ *rig, l *held) { l.Token += "A" },
		"empty":          func(_ *rig, l *held) { l.Token = "" },
		"long":           func(_ *rig, l *held) { l.Token = strings.Repeat("0", 4000) + "-A" },
		"another worker": func(_ *rig, l *held) { l.worker = "two" },
		"expired":        func(r *rig, _ *held) { r.pass(probing.LeaseDuration) },
		"its slot reused": func(r *rig, _ *held) {
			r.pass(time.Minute)
			r.acquire("one", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			lease := r.acquire("one", 1)
			spoil(r, &lease)
			_, err := r.trySubmit(lease, r.answered(lease.Jobs[0]))
			r.Want(protocol.CodeBadLease, err)
			if r.wantCauses(status.CausePending); r.status().Rejected != 1 {
				t.Error("the result was not counted as rejected")
			}
		})
	}
}

func TestAnExpiredLeasesWorkGoesOutAgainToOthersFirst(t *testing.T) {
	r := newRig(t, 1)
	r.acquire("one", 1)
	r.pass(probing.LeaseDuration - time.Second)
	r.acquire("two", 0)
	r.pass(time.Second)
	r.acquire("one", 0)
	r.acquire("two", 1)
}

func TestAResultFromBeforeARestartOrACloseChangesNothing(t *testing.T) {
	r := newRig(t, 2)
	lease := r.acquire("one", 2)
	r.games[0] = r.operator.Game(r.games[0].Instance)
	r.pass(5 * time.Second)
	_, err := r.games[1].Close(t.Context())
	r.Check(err)
	r.submit(lease, 2, r.answered(lease.Jobs[0]), r.answered(lease.Jobs[1]))
	r.wantCauses(servers.CauseClosed, status.CausePending)
	r.acquire("one", 1)
}

func TestAProbeThatAnotherProcessSettledIsNotLeasedAgain(t *testing.T) {
	r := newRig(t, 1)
	r.Probe(true)
	r.pass(299 * time.Second)
	r.acquire("one", 0)
	r.Clock.Advance(time.Second)
	r.Probe(true) // which leaves the stamp alone
	r.acquire("one", 0)
}

func TestLeasesHoldNoAddressAndUseTheirKeysAgain(t *testing.T) {
	r := newRig(t, 1)
	r.Spy.Drain()
	for range 5 {
		r.acquire("one", 1)
		r.pass(time.Minute)
	}
	keys := map[store.Key]int{}
	for _, call := range r.Spy.Drain() {
		for _, w := range call.Writes {
			if w.Kind == store.Lease {
				if keys[w.Key]++; strings.Contains(string(w.Data), r.From.String()) {
					t.Errorf("a lease holds %s", w.Data)
				}
			}
		}
	}
	if len(keys) != 1 {
		t.Errorf("five leases in turn were stored as %v, want one key", keys)
	}
}
