package prober

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
)

const (
	// standbyLimit is how long one run looks for work. Its last rounds then fit in the function's time limit.
	standbyLimit = 30 * time.Second
	// finishEvery is how often a run that takes no more work looks whether its rounds have ended.
	finishEvery = 50 * time.Millisecond
)

// Standby probes in short runs. It remembers the servers from one to the next, because a fleet
// that starts causes many runs, whose reads of every server would use up the table's capacity.
type Standby struct {
	master *master.Master
	listen func() (Socket, error)
	work   *storeWork
}

// NewStandby returns a standby that opens a socket for each run.
func NewStandby(m *master.Master, listen func() (Socket, error)) *Standby {
	return &Standby{master: m, listen: listen, work: newStoreWork(m, health.StandbyWorker)}
}

// Run makes the rounds that are due, and those that fall due meanwhile, and then returns.
// It does nothing while another prober is running, or another run is looking for work. Make one call at a time.
func (s *Standby) Run(ctx context.Context) error {
	m := s.master
	begun, err := health.BeginStandby(ctx, m.Store, m.Now(), standbyLimit)
	if !begun {
		return err
	}
	socket, err := s.listen()
	if err != nil {
		return errors.Join(err, health.EndStandby(ctx, m.Store, m.Now(), health.FailedRun))
	}
	runCtx, stop := context.WithCancel(ctx)
	defer stop()
	s.work.forgetUnfinished()
	work := &standbyWork{storeWork: s.work, stop: stop, until: m.Now().Add(standbyLimit)}
	err = (&Prober{Work: work, Socket: socket, STUN: m.Settings.Probing.STUN, Log: m.Log}).Run(runCtx)
	m.Metrics.FlushIfDue(ctx)
	return errors.Join(err, work.err, ctx.Err())
}

// standbyWork is the Work of one run.
type standbyWork struct {
	*storeWork
	stop    func()
	until   time.Time
	running atomic.Int64 // rounds that have not been reported

	looked bool // for work, at least once
	ended  bool // the run has said that it is no longer busy
	err    error
}

func (w *standbyWork) Next(ctx context.Context, cutOff bool) ([]Round, time.Duration, error) {
	idle := w.running.Load() == 0
	if w.ended {
		if idle {
			w.stop()
		}
		return nil, finishEvery, nil
	}
	// A publish that finds this run busy starts no other. So the last look for work comes after the run has said that
	// it is no longer busy.
	if w.looked && (idle || !w.now().Before(w.until)) {
		var trouble string
		switch {
		case w.err != nil:
			trouble = health.FailedRun
		case cutOff:
			trouble = health.CutOff
		}
		w.ended = true
		w.err = errors.Join(w.err, health.EndStandby(ctx, w.store, w.now(), trouble))
	}
	rounds, err := w.dueRounds(ctx)
	w.looked = true
	w.err = errors.Join(w.err, err)
	for i := range rounds {
		report := rounds[i].Report
		rounds[i].Report = func(ctx context.Context, outcome Outcome) error {
			defer w.running.Add(-1)
			return report(ctx, outcome)
		}
	}
	running := w.running.Add(int64(len(rounds)))
	if running == 0 {
		return nil, 0, nil
	}
	return rounds, pollEvery, nil
}
