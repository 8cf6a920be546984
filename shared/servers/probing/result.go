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

// tally is the probers that one generation of a server's probe has not answered.
type tally struct {
	Generation int64  `json:"generation"`
	Misses     []miss `json:"misses"`
}

type miss struct {
	Prober string `json:"prober"` // its pulse's name
	At     int64  `json:"at"`
	Finding
}

const (
	tallyPrefix = "tally/"
	// tallyLife outlasts the pause after which each running prober tries again.
	tallyLife = 5 * time.Minute
)

// lapsed reports whether the last miss is too old to count.
func (t tally) lapsed(now time.Time) bool {
	return !slices.ContainsFunc(t.Misses, func(m miss) bool { return now.Sub(time.Unix(m.At, 0)) < tallyLife })
}

func tallyKey(ref servers.Ref) store.Key { return store.Lease.Key(tallyPrefix + ref.Key().Sort) }

// ReportResult takes one prober's finding. One answer makes a server reachable. It
// fails once every prober with a fresh pulse has missed it, and one of them
// is sure that it is not itself cut off. Until then its probe stays due.
func (s *Probes) ReportResult(ctx context.Context, worker protocol.Worker, job Job, found Finding) error {
	if found.Result == protocol.RoundOK {
		return s.servers.ApplyResult(ctx, job.round(), servers.ProbeResult{Answered: true})
	}
	own := miss{health.OfProber(worker), s.now().Unix(), found}
	others, err := health.FreshProbers(ctx, s.store, s.now())
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(p health.Pulse) bool { return p.Name == own.Prober })

	misses := []miss{own}
	if len(others) > 0 {
		if misses, err = s.addMiss(ctx, job, own, others); err != nil {
			return err
		}
	}
	if len(misses) <= len(others) || !slices.ContainsFunc(misses, func(m miss) bool { return m.Result == protocol.RoundFailed }) {
		return nil
	}
	var verdict servers.ProbeResult
	for _, m := range misses {
		verdict.Symptom = cmp.Or(verdict.Symptom, m.Symptom)
	}
	// A crash before this leaves the probe due, and the next miss settles it.
	return s.servers.ApplyResult(ctx, job.round(), verdict)
}

// addMiss records own, and returns it with the other probers' misses of the same job.
func (s *Probes) addMiss(ctx context.Context, job Job, own miss, others []health.Pulse) (misses []miss, err error) {
	err = store.Update(ctx, s.store, tallyKey(job.Ref), func(r store.Record[tally]) ([]store.Write, error) {
		misses = []miss{own}
		if r.Value.lapsed(s.now()) {
			r.Value = tally{}
		}
		if r.Value.Generation > job.Generation {
			return nil, nil // the round is stale
		}
		for _, m := range r.Value.Misses {
			if r.Value.Generation == job.Generation && slices.ContainsFunc(others, func(p health.Pulse) bool { return p.Name == m.Prober }) {
				misses = append(misses, m)
			}
		}
		r.Value = tally{job.Generation, misses}
		return []store.Write{r.PutUntil(s.now().Add(tallyLife + store.Backstop).Unix())}, nil
	})
	return misses, err
}
