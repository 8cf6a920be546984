package probing

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Finding is how one prober's round ended.
type Finding struct {
	Result  protocol.RoundResult `json:"result"`
	Symptom servers.Symptom      `json:"symptom,omitempty"`
}

// missList is the probers that got no answer, in one generation of a server's probe.
type missList struct {
	Generation int64  `json:"generation"`
	Misses     []miss `json:"misses"`
}

type miss struct {
	Prober string `json:"prober"` // its pulse's name
	At     int64  `json:"at"`
	Finding
}

// missesKept is longer than any running prober waits before it tries again.
const missesKept = 5 * time.Minute

// expired reports whether even the last miss is too old to count.
func (l missList) expired(now time.Time) bool {
	return !slices.ContainsFunc(l.Misses, func(m miss) bool { return now.Sub(time.Unix(m.At, 0)) < missesKept })
}

func missesKey(ref servers.Ref) store.Key { return store.Lease.Key("tally/" + ref.Key().Sort) }

// ReportResult takes one prober's finding. One answer makes a server reachable.
// Its probe fails once every running prober has missed it, and one of them is
// sure that its own network works. Until then the probe stays due.
func (p *Probes) ReportResult(ctx context.Context, worker protocol.Worker, job Job, found Finding) error {
	if found.Result == protocol.RoundOK {
		return p.servers.ApplyResult(ctx, job.round(), servers.ProbeResult{Answered: true})
	}
	own := miss{Prober: health.ProberName(worker), At: p.now().Unix(), Finding: found}
	others, err := health.FreshProbers(ctx, p.store, p.now())
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(pulse health.Pulse) bool { return pulse.Name == own.Prober })

	misses := []miss{own}
	if len(others) > 0 {
		if misses, err = p.addMiss(ctx, job, own, others); err != nil {
			return err
		}
	}
	allMissed := len(misses) > len(others)
	if !allMissed || !slices.ContainsFunc(misses, func(m miss) bool { return m.Result == protocol.RoundFailed }) {
		return nil
	}
	var result servers.ProbeResult
	for _, m := range misses {
		result.Symptom = cmp.Or(result.Symptom, m.Symptom)
	}
	// A crash before this leaves the probe due, and the next miss gets here again.
	return p.servers.ApplyResult(ctx, job.round(), result)
}

// addMiss records own, and returns it with the other probers' misses of the same job.
func (p *Probes) addMiss(ctx context.Context, job Job, own miss, others []health.Pulse) (misses []miss, err error) {
	err = store.Update(ctx, p.store, missesKey(job.Ref), func(r store.Record[missList]) ([]store.Write, error) {
		misses = []miss{own}
		if r.Value.expired(p.now()) {
			r.Value = missList{}
		}
		if r.Value.Generation > job.Generation {
			return nil, nil // the round is stale
		}
		for _, m := range r.Value.Misses {
			running := slices.ContainsFunc(others, func(pulse health.Pulse) bool { return pulse.Name == m.Prober })
			if running && r.Value.Generation == job.Generation {
				misses = append(misses, m)
			}
		}
		r.Value = missList{Generation: job.Generation, Misses: misses}
		return []store.Write{r.PutUntil(p.now().Add(missesKept + store.ExpiryMargin).Unix())}, nil
	})
	return misses, err
}
