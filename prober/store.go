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
)

const (
	pollEvery = 500 * time.Millisecond
	// settlers bounds the findings being stored at once.
	settlers = 16
)

// OnStore returns a prober that works straight from the master's store. It
// takes no lease: a round that another prober makes too is harmless.
func OnStore(m *master.Master, socket Socket) *Prober {
	return &Prober{Socket: socket, Log: m.Log, Work: &storeWork{
		m: m, name: protocol.Worker(m.Settings.Probing.Name), rota: m.Probes.NewScheduler(),
		settling: make(chan struct{}, settlers), begun: map[probing.Job]time.Time{},
	}}
}

type storeWork struct {
	m        *master.Master
	name     protocol.Worker
	rota     *probing.Scheduler
	pulse    health.Pacer
	settling chan struct{}

	mu    sync.Mutex
	begun map[probing.Job]time.Time // until when a job is left alone; zero while its round is under way
}

func (w *storeWork) Next(ctx context.Context, cutOff bool) ([]Round, time.Duration, error) {
	now := w.m.Now()
	jobs, err := w.rota.Due(ctx)
	if err == nil {
		err = w.pulse.Beat(ctx, w.m.Store, now, w.name, cutOff)
	}
	if err != nil {
		return nil, pollEvery, err
	}
	w.m.Metrics.FlushIfDue(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.begun, func(_ probing.Job, until time.Time) bool { return !until.IsZero() && !now.Before(until) })
	jobs = slices.DeleteFunc(jobs, func(job probing.Job) bool {
		_, begun := w.begun[job]
		return begun
	})
	rounds, masterID := make([]Round, len(jobs)), w.m.Key.ID()
	for i, job := range jobs {
		w.begun[job] = time.Time{}
		rounds[i] = Round{
			Job: job, Probe: protocol.Probe{Master: masterID, Nonce: protocol.NewNonce()}, Witnesses: w.rota.Witnesses(job),
			Report: func(ctx context.Context, outcome Outcome) error { return w.report(ctx, rounds[i].Job, outcome) },
		}
	}
	return rounds, pollEvery, nil
}

func (w *storeWork) report(ctx context.Context, job probing.Job, outcome Outcome) error {
	w.settling <- struct{}{}
	defer func() { <-w.settling }()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	// After this pause the rota has forgotten a settled job, and one that is
	// held, or waits for another prober, is tried again.
	pause := probing.RereadAfter
	err := w.m.Probes.ReportResult(ctx, w.name, job, outcome.Finding)
	if err != nil {
		pause = attemptEvery
	} else {
		w.m.Metrics.Count(metrics.Probes, string(outcome.Result))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.begun[job] = w.m.Now().Add(pause)
	return err
}

func (w *storeWork) Dropped(why Drop) { w.m.Metrics.Count(metrics.ProbePackets, string(why)) }
