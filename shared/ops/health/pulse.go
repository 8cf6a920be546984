// Package health records that probers and scheduled jobs are alive.
package health

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Pulse is a heartbeat: it says when a prober or a job last ran, and when it should next.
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
	records, err := store.LoadAll[Pulse](ctx, s, store.Query{Kind: store.Pulse})
	pulses := make([]Pulse, len(records))
	for i, r := range records {
		pulses[i] = r.Value
	}
	return pulses, err
}
