package servers

import (
	"context"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// RotaLife is the longest that a rota goes without reading the servers.
const RotaLife = 30 * time.Second

// Rota knows which probes are due. It reads the servers only when the change
// stamp has moved or RotaLife has passed, so asking it costs one small read.
// A verdict that changes nothing leaves the stamp alone, so for that long it
// may name a job that is done.
type Rota struct {
	servers *Servers

	mu    sync.Mutex
	stamp store.Revision
	read  time.Time
	live  map[Ref]*duty
	// The reachable servers, and those of them at global addresses.
	reachable, global panel
}

// duty is the little that a rota keeps of a live server.
type duty struct {
	job    Job
	probe  Probe
	expiry time.Time
}

// NewRota returns a rota that has read nothing yet.
func (s *Servers) NewRota() *Rota { return &Rota{servers: s} }

// Due returns the rounds that should be made now, those of unlisted servers first.
func (r *Rota) Due(ctx context.Context) ([]Job, error) {
	if !r.servers.settings.Probe {
		return nil, nil
	}
	now := r.servers.now()
	current, err := store.ListChanges.Read(ctx, r.servers.store)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if current != r.stamp || now.Sub(r.read).Abs() >= RotaLife {
		if err := r.load(ctx); err != nil {
			return nil, err
		}
		r.stamp, r.read = current, now
	}
	return r.due(now), nil
}

// known returns what is due by the servers as they were last read.
func (r *Rota) known(now time.Time) []Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.due(now)
}

func (r *Rota) due(now time.Time) []Job {
	var waiting, rechecks []*duty
	for _, d := range r.live {
		switch {
		case !now.Before(d.expiry) || !d.probe.due(now):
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

func (r *Rota) load(ctx context.Context) error {
	live := make(map[Ref]*duty, len(r.live))
	if err := r.servers.eachLive(ctx, func(s *Server) { live[s.Ref] = &duty{s.Job(), s.Probe, s.expiry()} }); err != nil {
		return err
	}
	r.live, r.reachable, r.global = live, newPanel(live, func(Job) bool { return true }), newPanel(live, Job.Global)
	return nil
}

// confirm returns those of the jobs that their records say are still due.
func (r *Rota) confirm(ctx context.Context, jobs []Job) (due []Job, err error) {
	keys := make([]store.Key, len(jobs))
	for i, job := range jobs {
		keys[i] = job.Ref.Key()
	}
	items, err := r.servers.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		if server := r.servers.decode(items[i]).Value; server.ProbeDue(r.servers.now()) && server.Job() == job {
			due = append(due, job)
		} else {
			r.forget(job)
		}
	}
	return due, nil
}

// forget drops a job that is done, until the servers are next read.
func (r *Rota) forget(job Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d := r.live[job.Ref]; d != nil && d.job.Generation == job.Generation {
		delete(r.live, job.Ref)
	}
}
