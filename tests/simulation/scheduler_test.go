package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// maxOperationTime is the longest that an operation lasts by the master's clock, as a request's deadline ensures.
const maxOperationTime = 20 * time.Second

// process does one operation after another, with caches of its own.
type process struct {
	name    string
	weight  int // how likely the scheduler is to start it
	operate func(ctx context.Context) error

	began   time.Time // zero while it is idle
	waiting []*waitingCall
}

// waitingCall is a storage call that waits for the scheduler.
type waitingCall struct {
	call       storetest.Call
	callResult chan callResult
	done       chan struct{}
}

type callResult int

const (
	callSucceeds callResult = iota
	callLost
	answerLost
)

// scheduledStore returns the store as a process sees it: each call waits for the scheduler.
func (sim *simulation) scheduledStore(p *process, s store.Store) store.Store {
	spy := storetest.NewSpy(s)
	spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		spy.Drain()
		t := &waitingCall{call, make(chan callResult), make(chan struct{})}
		defer close(t.done)
		sim.mu.Lock()
		p.waiting = append(p.waiting, t)
		sim.mu.Unlock()

		f, err := <-t.callResult, storetest.ErrInjected
		if f != callLost {
			err = proceed()
			if f == answerLost {
				err = storetest.ErrInjected
			}
		}
		sim.mu.Lock()
		defer sim.mu.Unlock()
		if errors.Is(err, store.ErrConflict) {
			sim.seen["conflict"]++
		} else if err != nil && (call.Method == storetest.Add || call.Method == storetest.Commit) {
			sim.lastFailedWrite = sim.clock.Now() // the stamp may not have moved
		}
		return err
	})
	return tornReads{spy}
}

// tornReads is a store whose reads are not snapshots: others may write between their items.
type tornReads struct{ store.Store }

func (t tornReads) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items := make([]store.Item, len(keys))
	for i, key := range slices.Backward(keys) {
		one, err := t.Store.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		items[i] = one[0]
	}
	return items, nil
}

func (t tornReads) Range(ctx context.Context, q store.Query) (items []store.Item, _ error) {
	page := q
	for page.Limit = 3; q.Limit == 0 || len(items) < q.Limit; page.After = items[len(items)-1].Sort {
		found, err := t.Store.Range(ctx, page)
		items = append(items, found...)
		if err != nil || len(found) < page.Limit {
			return items[:min(len(items), cmp.Or(q.Limit, len(items)))], err
		}
	}
	return items[:q.Limit], nil
}

// run takes steps until one breaks an invariant, and then lets the operations in flight end.
func (sim *simulation) run() error {
	sim.violation = sim.check()
	for step := 0; ; step++ {
		ending := step >= sim.steps || sim.violation != nil
		sim.advance(time.Millisecond)
		var busy, idle []*process
		for _, p := range sim.processes {
			if p.began.IsZero() {
				idle = append(idle, slices.Repeat([]*process{p}, p.weight)...)
			} else {
				busy = append(busy, p)
			}
		}
		switch roll := sim.random.Float64(); {
		case ending && len(busy) == 0:
			return sim.violation
		case !ending && roll < 0.04:
			sim.passTime(busy)
		case !ending && len(idle) > 0 && (len(busy) == 0 || roll < 0.04+0.5/float64(len(busy))):
			sim.start(pick(sim, idle))
		default:
			sim.releaseCall(pick(sim, busy))
		}
		sim.waitUntilBlocked()
		if err := sim.check(); err != nil && sim.violation == nil {
			sim.violation = fmt.Errorf("step %d: %w", step, err)
		}
	}
}

func pick[T any](sim *simulation, from []T) T { return from[sim.random.IntN(len(from))] }

func (sim *simulation) start(p *process) {
	p.began = sim.clock.Now()
	go func() {
		err := p.operate(context.Background())
		sim.mu.Lock()
		defer sim.mu.Unlock()
		p.began = (time.Time{})
		if err != nil && sim.violation == nil {
			sim.violation = fmt.Errorf("%s: %w", p.name, err)
		}
	}()
}

// releaseCall lets one of a process's calls through, or fails it.
func (sim *simulation) releaseCall(p *process) {
	// Sorted, so that a run depends on its seed and not on the order in which goroutines arrived.
	slices.SortFunc(p.waiting, func(x, y *waitingCall) int { return cmp.Compare(x.call.Method, y.call.Method) })
	i := sim.random.IntN(len(p.waiting))
	t, f := p.waiting[i], callSucceeds
	p.waiting = slices.Delete(p.waiting, i, i+1)
	switch roll := sim.random.Float64(); {
	case roll < sim.faults/2:
		f = callLost
		sim.seen["lost write"]++
	case roll < sim.faults:
		f = answerLost
		sim.seen["lost answer"]++
	}
	sim.stale = sim.stale || t.call.Method == storetest.Commit
	t.callResult <- f
	<-t.done
}

// waitUntilBlocked waits until every busy process is blocked on a call. Some first pause before a retry.
func (sim *simulation) waitUntilBlocked() {
	for synctest.Wait(); ; synctest.Wait() {
		sim.mu.Lock()
		pausing := slices.ContainsFunc(sim.processes, func(p *process) bool {
			return !p.began.IsZero() && len(p.waiting) == 0
		})
		sim.mu.Unlock()
		if !pausing {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// passTime moves the clock as far as the operations in flight allow, at most.
func (sim *simulation) passTime(busy []*process) {
	longest := maxOperationTime
	if len(busy) == 0 {
		longest = pick(sim, []time.Duration{time.Minute, 2 * time.Minute, 2 * time.Hour, 40 * time.Hour})
	}
	for _, p := range busy {
		longest = min(longest, maxOperationTime-sim.clock.Now().Sub(p.began))
	}
	sim.advance(time.Duration(sim.random.Float64() * float64(max(longest, 0))))
}

func (sim *simulation) advance(d time.Duration) {
	sim.clock.Advance(d)
	sim.peer.Clock.Advance(d)
}
