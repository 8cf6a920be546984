// Package metrics counts events in memory, and adds them to shared counters
// about once a minute: never a write for each request.
package metrics

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Family is a counter's name in /metrics.
type Family string

// The families.
const (
	Publishes    Family = "master_publishes_total"
	Probes       Family = "master_probes_total"
	ProbePackets Family = "master_probe_packets_total"
	ProbeLeases  Family = "master_probe_leases_total"
	ListRequests Family = "master_list_requests_total"
	PeerRequests Family = "master_peer_requests_total"
)

// Series is one counter: a family, and its result label if it has one.
type Series struct {
	Family Family
	Result string
}

const flushEvery = time.Minute

// Recorder holds one process's counts until they are flushed.
type Recorder struct {
	store store.Store
	now   func() time.Time
	log   *slog.Logger

	mu      sync.Mutex
	flushed time.Time
	counts  map[Series]int64
}

// NewRecorder returns a recorder that flushes to s.
func NewRecorder(s store.Store, now func() time.Time, log *slog.Logger) *Recorder {
	return &Recorder{store: s, now: now, log: log, flushed: now(), counts: map[Series]int64{}}
}

// Count counts one event.
func (r *Recorder) Count(family Family, result string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[Series{family, result}]++
}

// FlushIfDue flushes if a minute has passed since the last flush.
func (r *Recorder) FlushIfDue(ctx context.Context) { r.flush(ctx, flushEvery) }

// Flush adds the counts to the store. Those that fail are lost, because adding
// them again might double them.
func (r *Recorder) Flush(ctx context.Context) { r.flush(ctx, 0) }

func (r *Recorder) flush(ctx context.Context, after time.Duration) {
	r.mu.Lock()
	if len(r.counts) == 0 || r.now().Sub(r.flushed).Abs() < after {
		r.mu.Unlock()
		return
	}
	counts := r.counts
	r.counts, r.flushed = map[Series]int64{}, r.now()
	r.mu.Unlock()

	// These are many requests' counts, so cancelling the request that flushes them must not lose them.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	for series, count := range counts {
		key := store.Metric.Key(string(series.Family) + "/" + series.Result)
		if _, err := r.store.Add(ctx, key, count, 0); err != nil {
			r.log.Warn("some counts did not reach /metrics", "error", err)
			return
		}
	}
}

// Totals returns what all processes have flushed.
func Totals(ctx context.Context, s store.Store) (map[Series]int64, error) {
	items, err := s.Range(ctx, store.Query{Kind: store.Metric})
	totals := make(map[Series]int64, len(items))
	for _, it := range items {
		family, result, _ := strings.Cut(it.Sort, "/")
		totals[Series{Family(family), result}] = it.Count
	}
	return totals, err
}
