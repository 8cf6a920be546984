package probing

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// LeaseDuration is how long a remote prober has its jobs to itself.
	LeaseDuration = 30 * time.Second
	// RetryDelay is how much longer that prober waits before it gets the same jobs
	// again, so that one which never reports can't keep them from the others.
	RetryDelay = 10 * time.Second
	// backlogReread is how long leases are made from memory while there is a backlog.
	backlogReread = 5 * time.Second

	leasePrefix = "lease/"
)

// lease is the jobs that one request of a remote prober was given. It holds no
// address, and is written once: a job is over when its server's probe has a new
// generation, or when the worker has reported a miss.
type lease struct {
	Worker protocol.Worker `json:"worker"`
	Token  string          `json:"token"`
	Began  int64           `json:"began"`
	Jobs   []leasedJob     `json:"jobs"`
}

type leasedJob struct {
	servers.RoundID
	Signer protocol.PublicKey `json:"signer"`
	Probe  []byte             `json:"probe"`
}

// leaseKey returns where a lease is stored. Leases are numbered, and a number is used again once it is free.
func leaseKey(number string) store.Key { return store.Lease.Key(leasePrefix + number) }

func (l lease) expires() time.Time { return time.Unix(l.Began, 0).Add(LeaseDuration) }

// freeAt returns when the lease's number can be used again.
func (l lease) freeAt() time.Time { return l.expires().Add(RetryDelay) }

// Leases hands due probes to remote probers, and takes their results.
type Leases struct {
	probes    *Probes
	master    protocol.KeyID
	scheduler *Scheduler

	mu sync.Mutex // held while a lease is made
	// While leases go out full, the next is made from what is in memory. Reading
	// all servers and leases for each one would make a backlog's cost quadratic.
	backlogUntil time.Time
	table        *leaseTable // nil if it must be read again
}

// NewLeases returns the leases of the master with the given key id.
func (p *Probes) NewLeases(master protocol.KeyID) *Leases {
	return &Leases{probes: p, master: master, scheduler: p.NewScheduler()}
}

// Acquire leases up to count due jobs to a worker. Fewer means that there are no more.
func (l *Leases) Acquire(ctx context.Context, worker protocol.Worker, count int) (protocol.Lease, error) {
	answer := protocol.Lease{OK: true, Jobs: []protocol.LeasedJob{}, MasterTime: l.probes.now().Unix()}
	err := store.Retry(ctx, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		jobs, err := l.nextJobs(ctx, worker, count)
		if err != nil || len(jobs) == 0 {
			return err
		}
		return l.grant(ctx, worker, jobs, &answer)
	})
	return answer, err
}

// nextJobs returns the jobs of a worker's next lease: from memory if that fills it, or else from the store.
func (l *Leases) nextJobs(ctx context.Context, worker protocol.Worker, count int) ([]Job, error) {
	now := l.probes.now()
	if left := l.backlogUntil.Sub(now); left > 0 && left <= backlogReread {
		jobs, err := l.available(ctx, l.scheduler.dueInMemory(now), worker, count)
		if err != nil || len(jobs) == count {
			return jobs, err
		}
	}
	l.backlogUntil, l.table = time.Time{}, nil
	due, err := l.scheduler.Due(ctx)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	jobs, err := l.available(ctx, due, worker, count)
	if len(jobs) == count {
		l.backlogUntil = now.Add(backlogReread)
	}
	return jobs, err
}

// available returns up to count of the jobs: the first that the worker may have, and that are still due.
func (l *Leases) available(ctx context.Context, jobs []Job, worker protocol.Worker, count int) (found []Job, err error) {
	// Once a lease's number has come free, another process may have used it unseen.
	if l.table == nil || l.table.freedSinceRead(l.probes.now()) {
		l.table, err = l.probes.readLeaseTable(ctx)
		if err != nil {
			return nil, err
		}
	}
	jobs = l.table.notLeased(jobs, worker, l.probes.now())
	// The batches grow, because another prober may have done thousands of the jobs.
	for batch := count; len(jobs) > 0 && len(found) < count; batch = min(2*batch, protocol.MaxLeaseJobs) {
		n := min(batch, len(jobs))
		due, err := l.scheduler.stillDue(ctx, jobs[:n])
		if err != nil {
			return nil, err
		}
		found, jobs = append(found, due...), jobs[n:]
	}
	return found[:min(count, len(found))], nil
}

// grant stores a lease of the jobs, and then describes it in answer.
func (l *Leases) grant(ctx context.Context, worker protocol.Worker, jobs []Job, answer *protocol.Lease) error {
	// All processes pick the lowest free number, so one with an old table gets a conflict, and reads it again.
	number, record := l.table.lowestFree(l.probes.now())
	record.Value = lease{Worker: worker, Token: number + "-" + rand.Text(), Began: l.probes.now().Unix()}
	granted := make([]protocol.LeasedJob, len(jobs))
	for i, job := range jobs {
		probe := protocol.Probe{Master: l.master, Nonce: protocol.NewNonce()}.Packet()
		record.Value.Jobs = append(record.Value.Jobs, leasedJob{RoundID: job.round(), Signer: job.Key, Probe: probe})
		granted[i] = protocol.LeasedJob{Server: job.ID, ProbeTarget: job.remoteTarget(), Probe: probe, Reachable: job.Reachable}
		for _, witness := range l.scheduler.Witnesses(job) {
			granted[i].Witnesses = append(granted[i].Witnesses, witness.remoteTarget())
		}
	}
	put := record.PutUntil(record.Value.freeAt().Add(store.ExpiryMargin).Unix())
	if err := store.Apply(ctx, l.probes.store, put); err != nil {
		l.table = nil
		return err
	}
	l.table.leases[number] = record
	answer.Token, answer.Expires, answer.Jobs = record.Value.Token, record.Value.expires().Unix(), granted
	return nil
}

// Backlog returns how many probes are due, and how many of those are leased.
func (l *Leases) Backlog(ctx context.Context) (due, leased int, err error) {
	jobs, err := l.scheduler.Due(ctx)
	if err != nil || len(jobs) == 0 {
		return 0, 0, err
	}
	table, err := l.probes.readLeaseTable(ctx)
	if err != nil {
		return 0, 0, err
	}
	const newWorker = "" // no lease has this name
	return len(jobs), len(jobs) - len(table.notLeased(jobs, newWorker, l.probes.now())), nil
}

// maxParallelReports bounds how many results of one submission are stored at once.
const maxParallelReports = 16

// Submit reports the results that belong to the submission's lease, and returns them.
// It ignores any other, and any success that lacks the server's own signed answer.
func (l *Leases) Submit(ctx context.Context, s protocol.Submission) (taken []protocol.RoundResult, err error) {
	leased, err := l.find(ctx, s.Worker, s.Token)
	if err != nil {
		return nil, err
	}
	var reports errgroup.Group
	reports.SetLimit(maxParallelReports)
	for _, result := range s.Results {
		i := slices.IndexFunc(leased.Jobs, func(j leasedJob) bool { return j.ID == result.Server })
		if i < 0 || result.Result == protocol.RoundOK && !leased.Jobs[i].answeredBy(result.Answer) {
			continue
		}
		job := Job{Ref: leased.Jobs[i].Ref, Generation: leased.Jobs[i].Generation}
		leased.Jobs = slices.Delete(leased.Jobs, i, i+1) // so that a repeated result is ignored
		taken = append(taken, result.Result)
		reports.Go(func() error {
			found := Finding{Result: result.Result, Symptom: servers.ParseSymptom(result.Symptom)}
			err := l.probes.ReportResult(ctx, s.Worker, job, found)
			if err == nil && result.Result == protocol.RoundOK {
				l.scheduler.forget(job)
			}
			return err
		})
	}
	return taken, reports.Wait()
}

// find returns a worker's lease that has not expired, or bad_lease.
func (l *Leases) find(ctx context.Context, worker protocol.Worker, token string) (lease, error) {
	unknown := protocol.Refuse(protocol.CodeBadLease, "the lease is unknown, or has expired: its jobs go out again")
	number, _, _ := strings.Cut(token, "-")
	if _, err := strconv.ParseUint(number, 10, 32); err != nil || len(number) > 10 {
		return lease{}, unknown
	}
	record, err := store.Load[lease](ctx, l.probes.store, leaseKey(number))
	switch leased := record.Value; {
	case err != nil:
		return lease{}, err
	case leased.Token != token || !l.probes.now().Before(leased.expires()):
		return lease{}, unknown
	case leased.Worker != worker:
		return lease{}, protocol.Refuse(protocol.CodeBadLease, "the lease is another worker's")
	}
	return record.Value, nil
}

func (j leasedJob) answeredBy(packet []byte) bool {
	probe, _ := protocol.ParseProbe(j.Probe)
	answer, valid := protocol.ParseProbeAnswer(packet)
	return valid && answer.Probe == probe && answer.SignedBy(j.Signer)
}
