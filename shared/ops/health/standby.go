package health

import (
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

// StandbyWorker is the name under which the standby function probes. It is not a valid
// name, so no other prober can take it. It has a pulse only while no other prober runs.
const StandbyWorker protocol.Worker = "(standby)"

// FailedRun is the Trouble of a job whose last run failed.
const FailedRun = "its last run failed: see the log"

// standbyPulse is the standby's pulse, which also keeps its runs from repeating each other's work.
type standbyPulse struct {
	Pulse
	// BusyUntil is set while a run is looking for work. It passes by itself if that run crashes.
	BusyUntil int64 `json:"busy_until,omitempty"`
}

// readStandby returns the standby's pulse, and whether any other prober is running.
func readStandby(ctx context.Context, s store.Store, now time.Time) (own store.Record[standbyPulse], others bool, err error) {
	running, err := FreshProbers(ctx, s, now)
	if err != nil {
		return own, false, err
	}
	own, err = store.Load[standbyPulse](ctx, s, store.Pulse.Key(ProberName(StandbyWorker)))
	return own, slices.ContainsFunc(running, func(p Pulse) bool { return !p.IsStandby() }), err
}

// IsStandby reports whether the pulse is the standby function's.
func (p Pulse) IsStandby() bool { return p.Name == ProberName(StandbyWorker) }

// StandbyNeeded reports whether a probe that is due now would wait, unless a run of the standby is started.
func StandbyNeeded(ctx context.Context, s store.Store, now time.Time) (bool, error) {
	own, others, err := readStandby(ctx, s, now)
	return err == nil && !others && own.Value.BusyUntil <= now.Unix(), err
}

// BeginStandby reports whether a run of the standby should probe. If so, other runs don't, until EndStandby or limit.
func BeginStandby(ctx context.Context, s store.Store, now time.Time, limit time.Duration) (begun bool, err error) {
	err = store.Retry(ctx, func() error {
		begun = false
		own, others, err := readStandby(ctx, s, now)
		switch {
		case err != nil:
			return err
		case others && own.Exists():
			return store.Apply(ctx, s, own.Delete()) // or it would go stale, and look like a prober that has died
		case others || own.Value.BusyUntil > now.Unix():
			return nil
		case own.Value.BusyUntil != 0:
			own.Value.Trouble = FailedRun // the last run never ended
		}
		begun, own.Value.BusyUntil = true, now.Add(limit).Unix()
		return store.Apply(ctx, s, putStandby(own, now))
	})
	return begun && err == nil, err
}

// EndStandby records a run's trouble, if any, and lets other runs begin.
func EndStandby(ctx context.Context, s store.Store, now time.Time, trouble string) error {
	key := store.Pulse.Key(ProberName(StandbyWorker))
	return store.Update(ctx, s, key, func(r store.Record[standbyPulse]) ([]store.Write, error) {
		r.Value.BusyUntil, r.Value.Trouble = 0, trouble
		return []store.Write{putStandby(r, now)}, nil
	})
}

func putStandby(r store.Record[standbyPulse], now time.Time) store.Write {
	r.Value.Name, r.Value.At, r.Value.Every = r.Sort, now.Unix(), int64(routes.Standby.Schedule.Every.Seconds())
	return r.PutUntil(now.Add(retention).Unix())
}
