package probing

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

const maxWitnesses = 3

// Witnesses returns whom a prober should ask when a reachable server goes
// silent: a few reachable servers, of as many other publishers as there are.
// A global server's are global too if any is, because one on the prober's own
// network answers even when the way to the internet is shut.
func (r *Scheduler) Witnesses(job Job) []Job {
	if !job.Reachable {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if job.Global() {
		if witnesses := r.global.draw(job.Publisher); len(witnesses) > 0 {
			return witnesses
		}
	}
	return r.reachable.draw(job.Publisher)
}

// witnessPool is reachable servers, by publisher.
type witnessPool [][]*Job

func newPanel(live map[servers.Ref]*entry, fit func(Job) bool) witnessPool {
	jobs := map[protocol.PublisherID][]*Job{}
	for _, d := range live {
		if job := &d.job; job.Reachable && fit(*job) {
			jobs[job.Publisher] = append(jobs[job.Publisher], job)
		}
	}
	return slices.Collect(maps.Values(jobs))
}

// draw picks servers at random, of any publisher but one.
func (p witnessPool) draw(except protocol.PublisherID) (witnesses []Job) {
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
