package prober

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/servers/probing"
)

const (
	// idleEvery is how often a prober with no work asks for some.
	idleEvery = 5 * time.Second
	// batchDelay is how long a result waits for others of its lease, to go in one request.
	batchDelay = 250 * time.Millisecond
)

// Remote is work that is leased from a master over HTTPS.
type Remote struct {
	Client *client.Client
	Key    string // the master's MASTER_PROBER_KEY
	Worker protocol.Worker
	// Private allows probes to private and loopback addresses. Leave it off unless
	// the master is on this network: elsewhere, they would reach other machines.
	Private bool

	malformed, stray atomic.Int64 // packets that the master has not been told of
}

// Next implements Work.
func (r *Remote) Next(ctx context.Context, cutOff bool) ([]Round, time.Duration, error) {
	req := protocol.LeaseRequest{
		Worker: r.Worker, Count: protocol.MaxLeaseJobs, CutOff: cutOff,
		Malformed: int(min(r.malformed.Load(), protocol.MaxDropped)), Stray: int(min(r.stray.Load(), protocol.MaxDropped)),
	}
	lease, err := post[protocol.Lease](ctx, r, "/v1/probes/acquire", req)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		return nil, max(idleEvery, time.Duration(min(refusal.RetryAfter, 60))*time.Second), err
	}
	if err != nil {
		return nil, idleEvery, err
	}
	r.malformed.Add(-int64(req.Malformed))
	r.stray.Add(-int64(req.Stray))

	rounds, err := r.rounds(lease)
	if len(rounds) == req.Count {
		return rounds, 0, nil // there may be more
	}
	return rounds, idleEvery, err
}

// Check returns a *config.Error if the master refuses the prober's key, or has another public key than want,
// which may be zero. A master that can't be asked now is no reason to stop, so any other failure is ignored.
func (r *Remote) Check(ctx context.Context, want protocol.PublicKey) error {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	// A submission under no lease changes nothing, and the master checks the key first.
	_, err := post[protocol.Receipt](ctx, r, "/v1/probes/submit",
		protocol.Submission{Worker: r.Worker, Token: "none", Results: []protocol.LeasedResult{}})
	if protocol.CodeOf(err) == protocol.CodeUnauthorized {
		return &config.Error{Setting: config.ProberKey, Problem: "is not the one that " + r.Client.Master.URL +
			" has: check the key and --master. A master takes up to 5 minutes to notice a new key"}
	}
	if want.IsZero() {
		return nil
	}
	about, _ := r.Client.About(ctx)
	if got := about.Master.PublicKey; !got.IsZero() && got != want {
		return &config.Error{Setting: config.PublicKey, Problem: fmt.Sprintf(
			"is key id %s, but the master at %s has %s: check the key and --master", want.ID(), r.Client.Master.URL, got.ID())}
	}
	return nil
}

func (r *Remote) rounds(lease protocol.Lease) (rounds []Round, err error) {
	if !lease.OK || len(lease.Jobs) > protocol.MaxLeaseJobs {
		return nil, errors.New("the answer is not a master's list of servers to probe: check --master")
	}
	b := &batch{remote: r, token: lease.Token}
	for _, job := range lease.Jobs {
		probe, valid := protocol.ParseProbe(job.Probe)
		if !valid || !job.Server.Valid() {
			return nil, errors.New("the master sent a malformed job: check that it and the prober are the same version")
		}
		round := Round{Job: r.job(job.ProbeTarget), Probe: probe, Report: func(ctx context.Context, o Outcome) error {
			return b.add(ctx, protocol.LeasedResult{
				Server: job.Server, Result: o.Result, Answer: o.Answer, Symptom: string(o.Symptom),
			})
		}}
		round.Job.ID, round.Job.Reachable = job.Server, job.Reachable
		for _, witness := range job.Witnesses {
			round.Witnesses = append(round.Witnesses, r.job(witness))
		}
		rounds = append(rounds, round)
	}
	return rounds, nil
}

func (r *Remote) job(target protocol.ProbeTarget) probing.Job {
	job := probing.Job{Target: target.Address, Key: target.Key}
	if r.Private {
		job.Source = netip.IPv6Loopback() // the allowlist accepts a private target only with a private source
	}
	return job
}

// Dropped implements Work.
func (r *Remote) Dropped(why Drop) {
	if why == Malformed {
		r.malformed.Add(1)
	} else {
		r.stray.Add(1)
	}
}

// batch is the results of one lease that have not been sent.
type batch struct {
	remote *Remote
	token  string

	mu      sync.Mutex
	results []protocol.LeasedResult
}

// add queues a result. The caller that finds the queue empty sends it, once:
// the jobs of results that are lost go out again when their lease expires.
func (b *batch) add(ctx context.Context, result protocol.LeasedResult) error {
	b.mu.Lock()
	b.results = append(b.results, result)
	first := len(b.results) == 1
	b.mu.Unlock()
	if !first {
		return nil
	}
	sleep.For(ctx, batchDelay)
	b.mu.Lock()
	submission := protocol.Submission{Worker: b.remote.Worker, Token: b.token, Results: b.results}
	b.results = nil
	b.mu.Unlock()

	receipt, err := post[protocol.Receipt](ctx, b.remote, "/v1/probes/submit", submission)
	if err == nil && receipt.Rejected > 0 {
		err = fmt.Errorf("the master rejected %d of %d results", receipt.Rejected, len(submission.Results))
	}
	return err
}

func post[Answer, Body any](ctx context.Context, r *Remote, path string, body Body) (none Answer, err error) {
	data, err := protocol.Marshal(body)
	if err != nil {
		return none, err
	}
	req, err := r.Client.Request(ctx, http.MethodPost, path, data)
	if err != nil {
		return none, err
	}
	req.Header.Set("Authorization", "Bearer "+r.Key)
	req.Header.Set("Content-Type", "application/json")
	answer, err := r.Client.Do(req)
	if err != nil {
		return none, err
	}
	return client.Decode[Answer](answer)
}
