package health

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// Prober is the pulse's name for a prober that has no name of its own.
	Prober = "prober"
	// ProberEvery is the time between a prober's pulses.
	ProberEvery = 30 * time.Second
	// MaxNamedProbers limits the stored pulses of named probers, since each request for health reads them all.
	MaxNamedProbers = 32
	// CutOff is the Trouble of a prober that hears no answers at all, and so reports no server as failed.
	CutOff = "cut off: no server answers it, so it unlists none"
)

// ProberName returns the name of a prober's pulse.
func ProberName(worker protocol.Worker) string {
	if worker == "" {
		return Prober
	}
	return Prober + "/" + string(worker)
}

// IsProber reports whether name is that of a prober's pulse.
func IsProber(name string) bool { return name == Prober || strings.HasPrefix(name, Prober+"/") }

// FreshProbers returns the pulses of the probers that are running.
func FreshProbers(ctx context.Context, s store.Store, now time.Time) ([]Pulse, error) {
	pulses, err := All(ctx, s)
	return slices.DeleteFunc(pulses, func(p Pulse) bool { return !IsProber(p.Name) || p.Stale(now) }), err
}

// PulseThrottle records probers' pulses no more often than it must. The zero PulseThrottle is ready.
type PulseThrottle struct {
	mu   sync.Mutex
	last map[protocol.Worker]lastPulse
}

type lastPulse struct {
	at     time.Time
	cutOff bool
}

// Beat records a prober's pulse, unless it recorded the same one lately.
func (p *PulseThrottle) Beat(ctx context.Context, s store.Store, now time.Time, worker protocol.Worker, cutOff bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.last, func(_ protocol.Worker, l lastPulse) bool { return now.Sub(l.at).Abs() >= ProberEvery })
	if last, lately := p.last[worker]; lately && last.cutOff == cutOff {
		return nil
	}
	var trouble string
	if cutOff {
		trouble = CutOff
	}
	key := store.Pulse.Key(ProberName(worker))
	err := store.Update(ctx, s, key, func(r store.Record[Pulse]) (writes []store.Write, err error) {
		if !r.Exists() && worker != "" {
			writes, err = makeRoom(ctx, s, now)
		}
		return append(writes, put(r, now, ProberEvery, trouble)), err
	})
	if err != nil {
		return err
	}
	if p.last == nil {
		p.last = map[protocol.Worker]lastPulse{}
	}
	p.last[worker] = lastPulse{at: now, cutOff: cutOff}
	return nil
}

// makeRoom returns a write that deletes the oldest stale pulse, if one more named prober would pass the limit.
func makeRoom(ctx context.Context, s store.Store, now time.Time) ([]store.Write, error) {
	named, err := store.LoadAll[Pulse](ctx, s, store.Query{Kind: store.Pulse, Prefix: Prober + "/"})
	if err != nil || len(named) < MaxNamedProbers {
		return nil, err
	}
	oldest := slices.MinFunc(named, func(a, b store.Record[Pulse]) int { return cmp.Compare(a.Value.At, b.Value.At) })
	if !oldest.Value.Stale(now) {
		return nil, protocol.Refuse(protocol.CodeConflict,
			"%d named probers are running, and no more are allowed: stop one, or use its name", MaxNamedProbers)
	}
	return []store.Write{oldest.Delete()}, nil
}
