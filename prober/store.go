package prober

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/store"
)

const (
	pollEvery = 500 * time.Millisecond
	// maxWrites bounds the results being stored at once.
	maxWrites = 16
)

// OnStore returns a prober that works straight from the master's store. It
// takes no lease: a round that another prober makes too is harmless.
func OnStore(m *master.Master, socket Socket) *Prober {
	work := newStoreWork(m, protocol.Worker(m.Settings.Probing.Name))
	return &Prober{Work: work, Socket: socket, STUN: m.Settings.Probing.STUN, Log: m.Log}
}

func newStoreWork(m *master.Master, name protocol.Worker) *storeWork {
	return &storeWork{
		name: name, masterID: m.Key.ID(),
		probes: m.Probes, scheduler: m.Probes.NewScheduler(), store: m.Store, metrics: m.Metrics, now: m.Now,
		writeSlots: make(chan struct{}, maxWrites), skipUntil: map[probing.Job]time.Time{},
	}
}

// storeWork is the Work of a prober that reads and writes the master's store.
type storeWork struct {
	name       protocol.Worker
	masterID   protocol.KeyID
	probes     *probing.Probes
	scheduler  *probing.Scheduler
	store      store.Store
	metrics    *metrics.Recorder
	now        func() time.Time
	pulse      health.PulseThrottle
	writeSlots chan struct{}

	mu sync.Mutex
	// skipUntil keeps a job that still looks due from being started twice. The time is zero while its round runs.
	skipUntil map[probing.Job]time.Time
}

func (w *storeWork) Next(ctx context.Context, cutOff bool) ([]Round, time.Duration, error) {
	rounds, err := w.dueRounds(ctx)
	if err != nil {
		return nil, pollEvery, err
	}
	w.metrics.FlushIfDue(ctx)
	return rounds, pollEvery, w.pulse.Beat(ctx, w.store, w.now(), w.name, cutOff)
}

// dueRounds returns the rounds that are due and have not begun. The caller must make them all.
func (w *storeWork) dueRounds(ctx context.Context) ([]Round, error) {
	now := w.now()
	jobs, err := w.scheduler.Due(ctx)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.skipUntil, func(_ probing.Job, until time.Time) bool {
		return !until.IsZero() && !now.Before(until)
	})
	jobs = slices.DeleteFunc(jobs, func(job probing.Job) bool {
		_, skip := w.skipUntil[job]
		return skip
	})
	rounds := make([]Round, len(jobs))
	for i, job := range jobs {
		w.skipUntil[job] = time.Time{}
		rounds[i] = Round{
			Job: job, Probe: protocol.Probe{Master: w.masterID, Nonce: protocol.NewNonce()},
			Witnesses: w.scheduler.Witnesses(job),
			Report:    func(ctx context.Context, outcome Outcome) error { return w.report(ctx, job, outcome) },
		}
	}
	return rounds, nil
}

// forgetUnfinished lets the rounds begin again that a stopped prober never reported.
func (w *storeWork) forgetUnfinished() {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.skipUntil, func(_ probing.Job, until time.Time) bool { return until.IsZero() })
}

func (w *storeWork) report(ctx context.Context, job probing.Job, outcome Outcome) error {
	w.writeSlots <- struct{}{}
	defer func() { <-w.writeSlots }()
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()

	// After this pause the scheduler has reread the store. A job is then due again
	// only if its round was held, or its failure waits for another prober to confirm it.
	pause := probing.RereadAfter
	err := w.probes.ReportResult(ctx, w.name, job, outcome.Finding)
	if err != nil {
		pause = attemptEvery
	} else {
		w.metrics.Count(metrics.Probes, string(outcome.Result))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.skipUntil[job] = w.now().Add(pause)
	return err
}

func (w *storeWork) Dropped(why Drop) { w.metrics.Count(metrics.ProbePackets, string(why)) }
