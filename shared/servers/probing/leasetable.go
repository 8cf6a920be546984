package probing

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// leaseTable is every lease and tally, which together say who has which job.
type leaseTable struct {
	read    time.Time
	leases  map[string]store.Record[lease] // by slot
	tallies map[store.Key]store.Record[tally]
}

func (s *Probes) readBoard(ctx context.Context) (*leaseTable, error) {
	b := &leaseTable{s.now(), map[string]store.Record[lease]{}, map[store.Key]store.Record[tally]{}}
	items, err := s.store.Range(ctx, store.Query{Kind: store.Lease})
	if err != nil {
		return nil, err
	}
	for _, it := range items {
		// One that can't be read covers no job, and is left to expire.
		if slot, isLease := strings.CutPrefix(it.Sort, leasePrefix); isLease {
			record, err := store.Decode[lease](it)
			if err != nil {
				record.Value.Began = b.read.Unix()
			}
			b.leases[slot] = record
		} else if record, err := store.Decode[tally](it); err == nil {
			b.tallies[it.Key] = record
		}
	}
	return b, nil
}

// vacated reports whether a slot has come free since the board was read.
func (b leaseTable) vacated(now time.Time) bool {
	for _, r := range b.leases {
		if at := r.Value.vacates(); at.After(b.read) && !at.After(now) {
			return true
		}
	}
	return false
}

// freeSlot returns the lowest, and the record to write over.
func (b leaseTable) freeSlot(now time.Time) (string, store.Record[lease]) {
	for n := 0; ; n++ {
		slot := strconv.Itoa(n)
		if r, used := b.leases[slot]; !used {
			return slot, store.Absent[lease](leaseKey(slot))
		} else if !now.Before(r.Value.vacates()) {
			return slot, r
		}
	}
}

// free returns the jobs that may be leased to a worker.
func (b leaseTable) free(jobs []Job, worker protocol.Worker, now time.Time) []Job {
	taken := map[servers.Round]bool{}
	for _, r := range b.leases {
		held := r.Value
		for _, job := range held.Jobs {
			if held.Worker == worker && now.Before(held.vacates()) || now.Before(held.expires()) && !b.missed(held, job.Round) {
				taken[job.Round] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return taken[job.round()] })
}

// missed reports whether a lease's worker has made the round, and had no answer.
func (b leaseTable) missed(held lease, r servers.Round) bool {
	t := b.tallies[tallyKey(r.Ref)].Value
	return t.Generation == r.Generation &&
		slices.ContainsFunc(t.Misses, func(m miss) bool { return m.Prober == health.OfProber(held.Worker) && m.At >= held.Began })
}

// Backlog returns how many probes are due, and how many of those are leased.
func (l *Leases) Backlog(ctx context.Context) (due, leased int, err error) {
	jobs, err := l.rota.Due(ctx)
	if err != nil || len(jobs) == 0 {
		return 0, 0, err
	}
	b, err := l.probes.readBoard(ctx)
	if err != nil {
		return 0, 0, err
	}
	return len(jobs), len(jobs) - len(b.free(jobs, "", l.probes.now())), nil
}

// Purge deletes the leases and tallies that are over. Left to expire, they
// would stay in DynamoDB for days, and each reading of the board be billed for them.
func (s *Probes) Purge(ctx context.Context) error {
	b, err := s.readBoard(ctx)
	if err != nil {
		return err
	}
	var over []store.Write
	for _, r := range b.leases {
		if !b.read.Before(r.Value.vacates()) {
			over = append(over, r.Delete())
		}
	}
	for _, r := range b.tallies {
		if r.Value.lapsed(b.read) {
			over = append(over, r.Delete())
		}
	}
	for _, deletion := range over {
		// A conflict means that it is in use again.
		if err := store.Apply(ctx, s.store, deletion); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
