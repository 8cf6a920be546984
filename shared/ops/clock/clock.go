// Package clock keeps a wrong clock from doing lasting harm.
//
// A master that finds the time far on from when it last ran can't tell whether it was off for that
// long, or its clock is wrong. So it puts off what can't be undone, until others confirm the time.
package clock

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// MaxStep is the longest time between two runs that is taken on trust.
	MaxStep = 25 * time.Hour
	// MaxDoubt is the longest that a longer one is doubted. It is never doubted for longer than itself.
	MaxDoubt = 3 * 24 * time.Hour
	// MaxOutage is the longest step after which work that only adds goes on. So short a step is far more
	// often an outage than a wrong clock, and if it is a wrong clock, what it has dated soon comes right.
	MaxOutage = 7 * 24 * time.Hour
	// recordEvery is how often the time is stored, and so the least step back that is noticed.
	recordEvery = 10 * time.Minute
)

// reading is what the master last saw of its clock. It never expires, so no clock can hide it.
type reading struct {
	Seen         time.Time     `json:"seen"`
	DoubtedUntil time.Time     `json:"doubted_until,omitzero"`
	DoubtedStep  time.Duration `json:"doubted_step,omitempty"`
	WentBack     bool          `json:"went_back,omitempty"` // since Repair last ran
}

// readingKey is beside the change counters, which every job that decides by the clock may write.
var readingKey = store.ChangeCount.Key("clock")

// Watch compares a master's clock with its earlier readings.
type Watch struct {
	Store store.Store
	Now   func() time.Time
	Log   *slog.Logger
	// Confirmed, if not nil, reports whether other machines agree with the clock now.
	Confirmed func(context.Context) (bool, error)
}

// Guard returns a job that runs the given ones only while the clock is trusted. Use it for
// whatever deletes from the registry, or decides, because a time has passed.
func (w Watch) Guard(jobs ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		step, err := w.DoubtedStep(ctx)
		if err != nil || step > 0 {
			return err
		}
		var errs []error
		for _, job := range jobs {
			errs = append(errs, job(ctx))
		}
		return errors.Join(errs...)
	}
}

// DoubtedStep returns how far the clock has stepped forward, while that is in doubt. It is 0 for a trusted clock.
func (w Watch) DoubtedStep(ctx context.Context) (time.Duration, error) {
	r, err := w.read(ctx)
	if err != nil || !w.Now().Before(r.DoubtedUntil) {
		return 0, err
	}
	return r.DoubtedStep, nil
}

// read brings the stored reading up to date, and returns it.
func (w Watch) read(ctx context.Context) (r reading, err error) {
	var step time.Duration
	err = store.Update(ctx, w.Store, readingKey, func(record store.Record[reading]) (_ []store.Write, err error) {
		now := w.Now()
		r = record.Value
		if !record.Exists() {
			r.Seen, err = w.lastSignOfLife(ctx)
			if err != nil {
				return nil, err
			}
		}
		step = now.Sub(r.Seen)
		switch {
		case step > MaxStep:
			if !r.Seen.Before(r.DoubtedUntil) {
				r.DoubtedStep = 0
			}
			r.DoubtedUntil, r.DoubtedStep = now.Add(min(step, MaxDoubt)), max(step, r.DoubtedStep)
		case step < -recordEvery:
			r.WentBack = true
			if r.Seen.Before(r.DoubtedUntil) {
				r.DoubtedUntil = r.DoubtedUntil.Add(step)
			} else {
				r.DoubtedUntil = time.Time{}
			}
		}
		var confirmed bool
		if now.Before(r.DoubtedUntil) && w.Confirmed != nil {
			confirmed, err = w.Confirmed(ctx)
		}
		if confirmed {
			r.DoubtedUntil = time.Time{}
		}
		if err != nil || record.Exists() && step.Abs() < recordEvery && !confirmed {
			return nil, err
		}
		r.Seen = now
		record.Value = r
		return []store.Write{record.Put()}, nil
	})
	if err == nil && step > MaxStep && !r.DoubtedUntil.IsZero() {
		w.Log.Warn("the clock has jumped far ahead since the master last ran: check it. "+
			"Meanwhile, old records are not deleted",
			"hours", int(step.Hours()), "until", r.DoubtedUntil.UTC().Format(time.RFC3339))
	}
	return r, err
}

// lastSignOfLife stands in for the first reading.
func (w Watch) lastSignOfLife(ctx context.Context) (time.Time, error) {
	pulse, err := store.Load[health.Pulse](ctx, w.Store, store.Pulse.Key(routes.Upkeep.Name))
	if err != nil || pulse.Exists() {
		return time.Unix(pulse.Value.At, 0), err
	}
	newest, err := audit.Search(ctx, w.Store, audit.Filter{Limit: 1})
	if len(newest) == 0 {
		return w.Now(), err
	}
	return time.Unix(newest[0].Time, 0), err
}

// timedKinds are the kinds of Live whose items, if a clock that was ahead wrote them, would stand for too long.
var timedKinds = []store.Kind{
	store.Server, store.PublisherLock, store.HostKeyLock, store.Refusal, store.Rate, store.Pulse, store.ApplyState,
	store.Delivery, store.Alert, store.PeerStatus, store.SignIn, store.Session, store.OAuth, store.Lease,
	store.Netlist, store.NetlistSource,
}

// Repair drops the short-lived state, if the clock has been put back. Servers publish again, and admins sign in again.
func (w Watch) Repair(ctx context.Context) error {
	r, err := w.read(ctx)
	if err != nil || !r.WentBack {
		return err
	}
	w.Log.Warn("the clock has been set back, so servers, sessions and the netlist start afresh")
	for _, kind := range timedKinds {
		for it, err := range store.Each(ctx, w.Store, store.Query{Kind: kind}) {
			if err == nil && (kind != store.ApplyState || it.Expires != 0) { // the challenges' secret has no time
				err = store.ApplyUnlessChanged(ctx, w.Store, it.Delete())
			}
			if err != nil {
				return err
			}
		}
	}
	store.ListChanges.Bump(ctx, w.Store, w.Log)
	// After a crash before this, the next run drops it all again.
	return store.Update(ctx, w.Store, readingKey, func(record store.Record[reading]) ([]store.Write, error) {
		record.Value.WentBack = false
		return []store.Write{record.Put()}, nil
	})
}

// NotBehind returns a clock for a command that runs on another machine than its master. It is now, moved
// on to the master's last fetch from its peers: they would never ask for a decision dated before that.
func NotBehind(ctx context.Context, s store.Store, now func() time.Time) func() time.Time {
	// A restored registry has no live table beside it, so an error leaves the clock as it is.
	pulse, _ := store.Load[health.Pulse](ctx, s, store.Pulse.Key(routes.PeerSync.Name))
	behind := max(0, time.Unix(pulse.Value.At, 0).Sub(now()))
	return func() time.Time { return now().Add(behind) }
}
