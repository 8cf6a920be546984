package probing

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// leaseTable is every lease and every reported miss, which together say who has which job.
type leaseTable struct {
	readAt time.Time
	leases map[string]store.Record[lease] // by number
	misses map[store.Key]store.Record[missList]
}

func (p *Probes) readLeaseTable(ctx context.Context) (*leaseTable, error) {
	t := &leaseTable{p.now(), map[string]store.Record[lease]{}, map[store.Key]store.Record[missList]{}}
	items, err := p.store.Range(ctx, store.Query{Kind: store.Lease})
	if err != nil {
		return nil, err
	}
	for _, it := range items {
		// An item that can't be read covers no job, and is left to expire.
		if number, isLease := strings.CutPrefix(it.Sort, leasePrefix); isLease {
			record, err := store.Decode[lease](it)
			if err != nil {
				record.Value.Began = t.readAt.Unix()
			}
			t.leases[number] = record
		} else if record, err := store.Decode[missList](it); err == nil {
			t.misses[it.Key] = record
		}
	}
	return t, nil
}

// freedSinceRead reports whether a lease's number has come free since the table was read.
func (t leaseTable) freedSinceRead(now time.Time) bool {
	for _, r := range t.leases {
		if at := r.Value.freeAt(); at.After(t.readAt) && !at.After(now) {
			return true
		}
	}
	return false
}

// lowestFree returns the lowest number that no lease uses now, and the record to write over.
func (t leaseTable) lowestFree(now time.Time) (string, store.Record[lease]) {
	for n := 0; ; n++ {
		number := strconv.Itoa(n)
		if r, used := t.leases[number]; !used {
			return number, store.Absent[lease](leaseKey(number))
		} else if !now.Before(r.Value.freeAt()) {
			return number, r
		}
	}
}

// notLeased returns the jobs that may be leased to a worker.
func (t leaseTable) notLeased(jobs []Job, worker protocol.Worker, now time.Time) []Job {
	taken := map[servers.RoundID]bool{}
	for _, r := range t.leases {
		leased := r.Value
		tooSoonToRetry := leased.Worker == worker && now.Before(leased.freeAt())
		for _, job := range leased.Jobs {
			if tooSoonToRetry || now.Before(leased.expires()) && !t.missed(leased, job.RoundID) {
				taken[job.RoundID] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return taken[job.round()] })
}

// missed reports whether a lease's worker has made the round, and had no answer.
func (t leaseTable) missed(leased lease, round servers.RoundID) bool {
	list := t.misses[missesKey(round.Ref)].Value
	return list.Generation == round.Generation && slices.ContainsFunc(list.Misses, func(m miss) bool {
		return m.Prober == health.ProberName(leased.Worker) && m.At >= leased.Began
	})
}

// Purge deletes the leases and misses that are over. Left to expire, they would
// stay in DynamoDB for days, and each reading of the table would be billed for them.
func (p *Probes) Purge(ctx context.Context) error {
	t, err := p.readLeaseTable(ctx)
	if err != nil {
		return err
	}
	var deletions []store.Write
	for _, r := range t.leases {
		if !t.readAt.Before(r.Value.freeAt()) {
			deletions = append(deletions, r.Delete())
		}
	}
	for _, r := range t.misses {
		if r.Value.expired(t.readAt) {
			deletions = append(deletions, r.Delete())
		}
	}
	for _, deletion := range deletions {
		// A conflict means that the item is in use again.
		if err := store.ApplyUnlessChanged(ctx, p.store, deletion); err != nil {
			return err
		}
	}
	return nil
}
