package probing

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// busyFor is the longest that a backlog keeps a new server's job out of sight.
const busyFor = 5 * time.Second

// Acquire leases up to count due jobs to a worker. Fewer means that there are no more.
func (l *Leases) Acquire(ctx context.Context, worker protocol.Worker, count int) (protocol.Lease, error) {
	answer := protocol.Lease{OK: true, Jobs: []protocol.LeasedJob{}, MasterTime: l.probes.now().Unix()}
	err := store.Retry(ctx, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		jobs, err := l.pick(ctx, worker, count)
		if err != nil || len(jobs) == 0 {
			return err
		}
		return l.grant(ctx, worker, jobs, &answer)
	})
	return answer, err
}

// pick returns the jobs of a worker's next lease: from memory if that fills it, or else from the store.
func (l *Leases) pick(ctx context.Context, worker protocol.Worker, count int) ([]Job, error) {
	now := l.probes.now()
	if left := l.busyUntil.Sub(now); left > 0 && left <= busyFor {
		if jobs, err := l.choose(ctx, l.rota.known(now), worker, count); err != nil || len(jobs) == count {
			return jobs, err
		}
	}
	l.busyUntil, l.board = time.Time{}, nil
	due, err := l.rota.Due(ctx)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	jobs, err := l.choose(ctx, due, worker, count)
	if len(jobs) == count {
		l.busyUntil = now.Add(busyFor)
	}
	return jobs, err
}

// choose returns the first count of the jobs that the worker may have, and that are still due.
func (l *Leases) choose(ctx context.Context, jobs []Job, worker protocol.Worker, count int) (chosen []Job, err error) {
	// Once a slot has come free, another process may have taken it unseen.
	if l.board == nil || l.board.vacated(l.probes.now()) {
		if l.board, err = l.probes.readBoard(ctx); err != nil {
			return nil, err
		}
	}
	jobs = l.board.free(jobs, worker, l.probes.now())
	// The batches grow, because another prober may have done thousands of the jobs.
	for batch := count; len(jobs) > 0 && len(chosen) < count; batch = min(2*batch, protocol.MaxLeaseJobs) {
		n := min(batch, len(jobs))
		due, err := l.rota.confirm(ctx, jobs[:n])
		if err != nil {
			return nil, err
		}
		chosen, jobs = append(chosen, due...), jobs[n:]
	}
	return chosen[:min(count, len(chosen))], nil
}

// grant stores a lease of the jobs, and then describes it in answer.
func (l *Leases) grant(ctx context.Context, worker protocol.Worker, jobs []Job, answer *protocol.Lease) error {
	// Processes pick the same slot, so one whose board is behind conflicts, and reads it again.
	slot, record := l.board.freeSlot(l.probes.now())
	record.Value = lease{Worker: worker, Token: slot + "-" + rand.Text(), Began: l.probes.now().Unix()}
	granted := make([]protocol.LeasedJob, len(jobs))
	for i, job := range jobs {
		probe := protocol.Probe{Master: l.master, Nonce: protocol.NewNonce()}.Packet()
		record.Value.Jobs = append(record.Value.Jobs, leasedJob{job.round(), job.Key, probe})
		granted[i] = protocol.LeasedJob{Server: job.ID, ProbeTarget: job.target(), Probe: probe}
		for _, witness := range l.rota.Witnesses(job) {
			granted[i].Witnesses = append(granted[i].Witnesses, witness.target())
		}
	}
	if err := store.Apply(ctx, l.probes.store, record.PutUntil(record.Value.vacates().Add(store.Backstop).Unix())); err != nil {
		l.board = nil
		return err
	}
	l.board.leases[slot] = record
	answer.Token, answer.Expires, answer.Jobs = record.Value.Token, record.Value.expires().Unix(), granted
	return nil
}

// target returns what a remote prober is told of a job. It is never told the
// publish's source, so the allowlist's rule on that is applied here.
func (j Job) target() protocol.ProbeTarget {
	if !protocol.MayProbe(j.Target.Addr(), j.Source) {
		return protocol.ProbeTarget{Key: j.Key}
	}
	return protocol.ProbeTarget{Address: j.Target, Key: j.Key}
}
