// Package probing decides which servers to probe, and what the probers' results mean.
//
// A round is one prober's three attempts at one server. A Job describes a round to make,
// and a miss is a round that got no right answer. A Scheduler finds the jobs that are due.
// A prober with access to the store asks a Scheduler itself, and a remote prober (a worker)
// gets its jobs over HTTP, from Leases. Each result goes to ReportResult, which lists a
// server at the first answer, and unlists it only when every running prober has missed it.
package probing

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Probes takes probers' results, and makes schedulers and leases.
type Probes struct {
	store    store.Store
	now      func() time.Time
	settings *config.Settings
	servers  *servers.Servers
}

// New returns the probes of the given servers.
func New(s store.Store, now func() time.Time, settings *config.Settings, all *servers.Servers) *Probes {
	return &Probes{store: s, now: now, settings: settings, servers: all}
}

// Job is one round of probes to make.
type Job struct {
	servers.Ref
	Generation int64
	Key        protocol.PublicKey // that must sign the answer
	Target     netip.AddrPort
	Source     netip.Addr // of the publish, which decides whether Target may be private
	Reachable  bool       // at its last round
}

// JobOf returns a server's next round.
func JobOf(s *servers.Server) Job {
	return Job{
		Ref: s.Ref, Generation: s.Probe.Generation, Key: s.Key, Target: s.Target, Source: s.Source,
		Reachable: s.Probe.Status == protocol.ProbeOK,
	}
}

// Global reports whether the round's packets cross the internet.
func (j Job) Global() bool { return protocol.Global(j.Target.Addr()) }

func (j Job) round() servers.RoundID { return servers.RoundID{Ref: j.Ref, Generation: j.Generation} }

// remoteTarget returns what a remote prober is told of a job. That prober never
// learns the publish's source, so an address that may not be probed is left out here.
func (j Job) remoteTarget() protocol.ProbeTarget {
	if !protocol.MayProbe(j.Target.Addr(), j.Source) {
		return protocol.ProbeTarget{Key: j.Key}
	}
	return protocol.ProbeTarget{Address: j.Target, Key: j.Key}
}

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

// missesKey returns where a server's missList is stored: among the leases, so that one read gets both.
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
	// Nobody waits for the standby, which stops probing as soon as another prober runs.
	others = slices.DeleteFunc(others, func(pulse health.Pulse) bool { return pulse.Name == own.Prober || pulse.IsStandby() })

	misses := []miss{own}
	if len(others) > 0 {
		misses, err = p.addMiss(ctx, job, own, others)
		if err != nil {
			return err
		}
	}
	allMissed := len(misses) > len(others)
	if !allMissed {
		return nil
	}
	if !slices.ContainsFunc(misses, func(m miss) bool { return m.Result == protocol.RoundFailed }) {
		return p.servers.MarkUnconfirmed(ctx, job.round())
	}
	result := servers.ProbeResult{Symptom: slices.MaxFunc(misses, byInsight).Symptom}
	// A crash before this leaves the probe due, and the next miss gets here again.
	return p.servers.ApplyResult(ctx, job.round(), result)
}

// byInsight orders misses by how much they say of the server: a wrong answer says
// more than silence, and silence more than a round that the prober's own trouble spoiled.
func byInsight(a, b miss) int {
	insight := func(m miss) int {
		switch {
		case m.Symptom.OfProber():
			return 0
		case m.Symptom != "":
			return 2
		case m.Result == protocol.RoundFailed:
			return 1
		}
		return -1
	}
	return cmp.Compare(insight(a), insight(b))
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
