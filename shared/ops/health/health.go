// Package health records that probers and scheduled jobs are alive, and that the store takes writes.
package health

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

// Pulse says when a prober or a job last ran, and when it should next.
type Pulse struct {
	Name    string `json:"name"`
	At      int64  `json:"at"`
	Every   int64  `json:"every"`             // seconds until the next is expected
	Trouble string `json:"trouble,omitempty"` // public, so never an address or an error's text
}

// Stale reports whether three pulses in a row are missing.
func (p Pulse) Stale(now time.Time) bool { return now.Unix()-p.At > 3*p.Every }

// retention is how long the last pulse of a stopped prober or job is kept.
const retention = 24 * time.Hour

// Beat records a pulse.
func Beat(ctx context.Context, s store.Store, now time.Time, name string, every time.Duration, trouble string) error {
	return store.Update(ctx, s, store.Pulse.Key(name), func(r store.Record[Pulse]) ([]store.Write, error) {
		return []store.Write{put(r, now, every, trouble)}, nil
	})
}

func put(r store.Record[Pulse], now time.Time, every time.Duration, trouble string) store.Write {
	r.Value = Pulse{Name: r.Sort, At: now.Unix(), Every: int64(every.Seconds()), Trouble: trouble}
	return r.PutUntil(now.Add(retention).Unix())
}

// All returns every pulse, in order of name.
func All(ctx context.Context, s store.Store) ([]Pulse, error) {
	page, err := store.LoadPage[Pulse](ctx, s, store.Query{Kind: store.Pulse})
	return page.Records, err
}

// Monitor records the runs of a master's jobs, and reports on its jobs and probers.
type Monitor struct {
	Store    store.Store
	Settings *config.Settings
	Metrics  *metrics.Recorder
	Now      func() time.Time
	Version  string

	failure atomic.Pointer[Cause] // of this process's last write check, which it may have been unable to store
}

// Report returns the pulse of each prober, and of each job that should be running.
func (m *Monitor) Report(ctx context.Context) (protocol.Health, error) {
	now := m.Now()
	report := protocol.Health{OK: true, Version: m.Version, Pulses: []protocol.HealthPulse{}, MasterTime: now.Unix()}
	pulses, err := All(ctx, m.Store)
	if err != nil {
		return report, err
	}
	// expect adds the pulses that match, or a stale one of the given name if none does.
	expect := func(name string, matches func(string) bool) {
		before := len(report.Pulses)
		for _, p := range pulses {
			if matches(p.Name) {
				report.Pulses = append(report.Pulses, protocol.HealthPulse{
					Name: p.Name, Age: new(max(0, now.Unix()-p.At)), Stale: p.Stale(now), Trouble: p.Trouble,
				})
			}
		}
		if len(report.Pulses) == before {
			report.Pulses = append(report.Pulses, protocol.HealthPulse{Name: name, Stale: true})
		}
	}
	if m.Settings.Probe {
		expect(Prober, IsProber)
	}
	for _, f := range routes.All() {
		if f.Scheduled(m.Settings) {
			expect(f.Name, func(name string) bool { return name == f.Name })
		}
	}
	return report, nil
}

// minJobInterval keeps a job that runs each second from writing a pulse as often.
const minJobInterval = 30 * time.Second

// Track wraps job, so that each run records a pulse and flushes the metrics
// when they are due. The result must not be called concurrently.
func (m *Monitor) Track(name string, every time.Duration, job func(context.Context) error) func(context.Context) error {
	var lastRecorded time.Time
	var lastTrouble string
	return func(ctx context.Context) error {
		err := job(ctx)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		m.Metrics.FlushIfDue(ctx)
		var trouble string
		if err != nil {
			trouble = FailedRun
		}
		now := m.Now()
		if trouble == lastTrouble && now.Sub(lastRecorded).Abs() < minJobInterval {
			return err
		}
		if recordErr := Beat(ctx, m.Store, now, name, max(every, minJobInterval), trouble); recordErr != nil {
			return errors.Join(err, fmt.Errorf("recording the pulse: %w", recordErr))
		}
		lastRecorded, lastTrouble = now, trouble
		return err
	}
}
