package probing

import (
	"context"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// RereadAfter is the longest that a rota goes without reading the servers.
const RereadAfter = 30 * time.Second

// Scheduler knows which probes are due. It reads the servers only when the change
// stamp has moved or RotaLife has passed, so asking it costs one small read.
// A verdict that changes nothing leaves the stamp alone, so for that long it
// may name a job that is done.
type Scheduler struct {
	probes *Probes

	mu    sync.Mutex
	stamp store.Revision
	read  time.Time
	live  map[servers.Ref]*entry
	// The reachable servers, and those of them at global addresses.
	reachable, global witnessPool
}

// entry is the little that a rota keeps of a live server.
type entry struct {
	job    Job
	probe  servers.Probe
	expiry time.Time
}

// NewScheduler returns a rota that has read nothing yet.
func (s *Probes) NewScheduler() *Scheduler { return &Scheduler{probes: s} }

// Due returns the rounds that should be made now, those of unlisted servers first.
func (r *Scheduler) Due(ctx context.Context) ([]Job, error) {
	if !r.probes.settings.Probe {
		return nil, nil
	}
	now := r.probes.now()
	current, err := store.ListChanges.Read(ctx, r.probes.store)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if current != r.stamp || now.Sub(r.read).Abs() >= RereadAfter {
		if err := r.load(ctx); err != nil {
			return nil, err
		}
		r.stamp, r.read = current, now
	}
	return r.due(now), nil
}

// known returns what is due by the servers as they were last read.
func (r *Scheduler) known(now time.Time) []Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.due(now)
}

func (r *Scheduler) due(now time.Time) []Job {
	var waiting, rechecks []*entry
	for _, d := range r.live {
		switch {
		case !now.Before(d.expiry) || !d.probe.Due(now):
		case d.job.Reachable:
			rechecks = append(rechecks, d)
		default:
			waiting = append(waiting, d)
		}
	}
	jobs := make([]Job, 0, len(waiting)+len(rechecks))
	for _, d := range append(waiting, rechecks...) {
		jobs = append(jobs, d.job)
	}
	return jobs
}

func (r *Scheduler) load(ctx context.Context) error {
	live := make(map[servers.Ref]*entry, len(r.live))
	if err := r.probes.servers.EachLive(ctx, func(s *servers.Server) { live[s.Ref] = &entry{JobOf(s), s.Probe, s.Expiry()} }); err != nil {
		return err
	}
	r.live, r.reachable, r.global = live, newPanel(live, func(Job) bool { return true }), newPanel(live, Job.Global)
	return nil
}

// confirm returns those of the jobs that their records say are still due.
func (r *Scheduler) confirm(ctx context.Context, jobs []Job) (due []Job, err error) {
	refs := make([]servers.Ref, len(jobs))
	for i, job := range jobs {
		refs[i] = job.Ref
	}
	current, err := r.probes.servers.Get(ctx, refs...)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		if server := &current[i]; server.ProbeDue(r.probes.now()) && JobOf(server) == job {
			due = append(due, job)
		} else {
			r.forget(job)
		}
	}
	return due, nil
}

// forget drops a job that is done, until the servers are next read.
func (r *Scheduler) forget(job Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.live[job.Ref]; d != nil && d.job.Generation == job.Generation {
		delete(r.live, job.Ref)
	}
}
