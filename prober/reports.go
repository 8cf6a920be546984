package prober

import (
	"context"
	"sync"
)

// maxReporters bounds the calls of Report at once. A remote one waits for its
// lease's other results, so there is room for many leases.
const maxReporters = 128

// reportQueue holds outcomes until they are reported, so that a slow store doesn't hold up the socket.
type reportQueue struct {
	mu        sync.Mutex
	waiting   []endedRound
	reporters int
}

type endedRound struct {
	round   *Round
	outcome Outcome
}

// report queues a round's outcome, and returns at once.
func (p *Prober) report(ctx context.Context, round *Round, outcome Outcome) {
	r := &p.reports
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, endedRound{round, outcome})
	if r.reporters < maxReporters {
		r.reporters++
		p.running.Go(func() { p.drain(ctx) })
	}
}

// drain reports until the queue is empty. Once the prober is stopping it reports
// nothing more, since a round that was cut short may look like a failed one.
func (p *Prober) drain(ctx context.Context) {
	for e, more := p.reports.next(); more && ctx.Err() == nil; e, more = p.reports.next() {
		if err := e.round.Report(ctx, e.outcome); err != nil && ctx.Err() == nil {
			p.Log.Warn("a probe's result was not saved, so that server will be probed again",
				"server", e.round.Job.ID, "error", err)
		}
	}
}

// next takes the oldest outcome. If there is none, it stops counting the caller as a reporter.
func (r *reportQueue) next() (e endedRound, more bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		r.waiting = nil
		r.reporters--
		return endedRound{}, false
	}
	e, r.waiting = r.waiting[0], r.waiting[1:]
	return e, true
}
