package probing

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// RereadAfter is the longest that a scheduler goes without reading the servers.
const RereadAfter = 30 * time.Second

// Scheduler knows which probes are due. It reads all servers once in RereadAfter, and in between only
// those that have changed, when the change counter moves. So asking it usually costs one small read.
// A result that leaves a server as reachable as before leaves the counter alone, so until the next
// read the scheduler may name a job that is done.
type Scheduler struct {
	probes *Probes

	mu       sync.Mutex
	revision store.Revision
	readAt   time.Time
	live     map[servers.Ref]*entry
	// The writers' notes of changed servers, as last read.
	notes       servers.ProbeNotes
	notesReadAt time.Time
	// The reachable servers, and those of them at global addresses.
	reachable, global witnessPool
}

// entry is the little that a scheduler keeps of a live server.
type entry struct {
	job    Job
	probe  servers.Probe
	expiry time.Time
	done   bool // its job has been done since it was read
}

func newEntry(server *servers.Server) *entry {
	return &entry{job: JobOf(server), probe: server.Probe, expiry: server.Expiry()}
}

// NewScheduler returns a scheduler that has read nothing yet.
func (p *Probes) NewScheduler() *Scheduler { return &Scheduler{probes: p} }

// Due returns the rounds that should be made now, with the rechecks of reachable servers last.
func (s *Scheduler) Due(ctx context.Context) ([]Job, error) {
	if !s.probes.settings.Probe {
		return nil, nil
	}
	now := s.probes.now()
	revision, err := store.ProbeChanges.Read(ctx, s.probes.store)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case revision.BumpedSince(s.revision) || now.Sub(s.readAt).Abs() >= RereadAfter:
		err = s.load(ctx, now)
	case revision != s.revision:
		err = s.loadChanges(ctx, now)
	}
	if err != nil {
		return nil, err
	}
	s.revision = revision
	return s.dueLocked(now), nil
}

// loadChanges reads only the servers that writers have noted, and the failed ones that may have asked for another probe.
func (s *Scheduler) loadChanges(ctx context.Context, now time.Time) error {
	changed, notes, err := s.probes.servers.ChangedForProbers(ctx, s.notesReadAt, s.notes)
	if err != nil {
		return err
	}
	wanted := map[servers.Ref]bool{}
	for _, ref := range changed {
		wanted[ref] = true
	}
	for ref, e := range s.live {
		if e.probe.AwaitsRetry(now) && !e.probe.Asked {
			wanted[ref] = true
		}
	}
	current, err := s.probes.servers.Get(ctx, slices.Collect(maps.Keys(wanted))...)
	if err != nil {
		return err
	}
	for i := range current {
		if server := &current[i]; server.Live(now) {
			s.live[server.Ref] = newEntry(server)
		} else {
			delete(s.live, server.Ref)
		}
	}
	s.notes, s.notesReadAt = notes, now
	s.poolWitnesses()
	return nil
}

// dueInMemory returns what is due by the servers as they were last read.
func (s *Scheduler) dueInMemory(now time.Time) []Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dueLocked(now)
}

func (s *Scheduler) dueLocked(now time.Time) []Job {
	var urgent, rechecks []Job
	for _, e := range s.live {
		switch {
		case e.done || !now.Before(e.expiry) || !e.probe.Due(now):
		case e.job.Reachable:
			rechecks = append(rechecks, e.job)
		default:
			urgent = append(urgent, e.job)
		}
	}
	return append(urgent, rechecks...)
}

func (s *Scheduler) load(ctx context.Context, now time.Time) error {
	live := make(map[servers.Ref]*entry, len(s.live))
	err := s.probes.servers.EachLive(ctx, func(server *servers.Server) { live[server.Ref] = newEntry(server) })
	if err != nil {
		return err
	}
	s.live, s.readAt, s.notesReadAt = live, now, now
	s.poolWitnesses()
	return nil
}

func (s *Scheduler) poolWitnesses() {
	s.reachable = newWitnessPool(s.live, func(Job) bool { return true })
	s.global = newWitnessPool(s.live, Job.Global)
}

// stillDue reads the jobs' records, and returns the jobs that nobody has done meanwhile.
func (s *Scheduler) stillDue(ctx context.Context, jobs []Job) (due []Job, err error) {
	refs := make([]servers.Ref, len(jobs))
	for i, job := range jobs {
		refs[i] = job.Ref
	}
	current, err := s.probes.servers.Get(ctx, refs...)
	if err != nil {
		return nil, err
	}
	for i, job := range jobs {
		if current[i].ProbeDue(s.probes.now()) && JobOf(&current[i]) == job {
			due = append(due, job)
		} else {
			s.forget(job)
		}
	}
	return due, nil
}

// forget drops a job that is done, until its server is next read.
func (s *Scheduler) forget(job Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.live[job.Ref]; e != nil && e.job.Generation == job.Generation {
		e.done = true
	}
}

const maxWitnesses = 3

// Witnesses returns a few reachable servers of other publishers. When a reachable
// server goes silent, the prober probes these too: if none answers, the fault is
// in the prober's own network. A global server gets global witnesses if there are
// any, because a server on the prober's own network answers even without the internet.
func (s *Scheduler) Witnesses(job Job) []Job {
	if !job.Reachable {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if job.Global() {
		if witnesses := s.global.pick(job.Publisher); len(witnesses) > 0 {
			return witnesses
		}
	}
	return s.reachable.pick(job.Publisher)
}

// witnessPool is reachable servers, in one slice for each publisher.
type witnessPool [][]*Job

func newWitnessPool(live map[servers.Ref]*entry, include func(Job) bool) witnessPool {
	jobs := map[protocol.PublisherID][]*Job{}
	for _, e := range live {
		if e.job.Reachable && include(e.job) {
			jobs[e.job.Publisher] = append(jobs[e.job.Publisher], &e.job)
		}
	}
	return slices.Collect(maps.Values(jobs))
}

// pick chooses servers at random, from as many publishers as it can, leaving one publisher out.
// It takes one server of each publisher, and a second or third only if it is still short.
func (p witnessPool) pick(except protocol.PublisherID) (witnesses []Job) {
	firstPublisher, firstServer := rand.N(1<<30), rand.N(1<<30)
	for depth := range maxWitnesses {
		for i := range min(len(p), maxWitnesses+1) {
			others := p[(firstPublisher+i)%len(p)]
			if others[0].Publisher != except && depth < len(others) && len(witnesses) < maxWitnesses {
				witnesses = append(witnesses, *others[(firstServer+depth)%len(others)])
			}
		}
	}
	return witnesses
}
