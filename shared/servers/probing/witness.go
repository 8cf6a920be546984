package probing

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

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
