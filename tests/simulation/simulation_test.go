// Package simulation runs many processes of one master on one store, one
// storage call at a time in an order that a seed chooses, with faults, and
// checks the five invariants of docs/architecture.md after every step.
package simulation

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/opence-serverless/master/shared/store"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 6, "how many seeds to run")
	steps     = flag.Int("steps", 4000, "the steps of each run")
)

// run simulates once, and returns what happened and the first violation.
func run(t *testing.T, o options) (seen eventCounts, violation error) {
	t.Run(fmt.Sprint("seed ", o.seed), func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, o.seed)
		synctest.Test(t, func(t *testing.T) {
			sim := newSimulation(t, o)
			seen, violation = sim.seen, sim.run()
		})
	})
	return seen, violation
}

func TestTheInvariantsHoldAfterEveryStep(t *testing.T) {
	total := eventCounts{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		seen, violation := run(t, options{seed: seed, steps: *steps, faults: 0.02})
		if violation != nil {
			t.Fatalf("seed %d: %v", seed, violation)
		}
		total.add(seen)
	}
	t.Log(total)
	// A simulation in which nothing happens proves nothing.
	for _, event := range []string{
		"publish: ok", "publish: quota_exceeded", "publish: instance_taken", "publish: listing_taken",
		"publish: publisher_suspended", "publish: internal", "replay: replay", "close: ok", "list: entry", "probe: ok",
		"standing: ok", "flag: ok", "apply: ok", "sync: ok", "upkeep: ok",
		"rule: ok", "list: entry that the rule would hide", "timer: resume", "timer: unhide",
		"copy: ok", "copied host: ok", "conflict", "lost write", "lost answer",
	} {
		if total[event] == 0 {
			t.Errorf("no run had %q", event)
		}
	}
}

func TestTheInvariantsHoldOverAnUnreliableDynamoDB(t *testing.T) {
	total := eventCounts{}
	for seed := *firstSeed; seed < *firstSeed+max(1, *seeds/6); seed++ {
		seen, violation := run(t, options{seed: seed, steps: *steps / 3, sdkFaults: 0.1})
		if violation != nil {
			t.Fatalf("seed %d: %v", seed, violation)
		}
		total.add(seen)
	}
	t.Log(total)
	for _, event := range []string{"publish: ok", "throttled", "transaction conflict", "unprocessed keys",
		"applied, then 500"} {
		if total[event] == 0 {
			t.Errorf("no run had %q", event)
		}
	}
}

// ignoringConditions is a store that ignores the conditions on some kinds of item.
type ignoringConditions struct {
	store.Store
	kinds []store.Kind
}

func (c ignoringConditions) Commit(ctx context.Context, writes ...store.Write) error {
	writes = slices.Clone(writes)
	for i, write := range writes {
		if slices.Contains(c.kinds, write.Kind) {
			current, err := c.Get(ctx, write.Key)
			if err != nil {
				return err
			}
			writes[i].Read = current[0].Version
		}
	}
	return c.Store.Commit(ctx, writes...)
}

func TestARemovedConditionIsCaught(t *testing.T) {
	for _, c := range []struct {
		kinds []store.Kind
		want  string
	}{
		{[]store.Kind{store.Nonce}, "invariant 1"},
		{[]store.Kind{store.PublisherLock}, "invariant 2"},
		{[]store.Kind{store.HostKeyLock}, "invariant 2"},
		{[]store.Kind{store.Server}, "invariant"},
		{[]store.Kind{store.Publisher, store.OwnWord}, "invariant"},
	} {
		t.Run(c.kinds[0].Name, func(t *testing.T) {
			for seed := range uint64(100) {
				if _, violation := run(t, options{seed: seed, steps: 4000, unconditional: c.kinds}); violation != nil {
					t.Log(violation)
					if !strings.Contains(violation.Error(), c.want) {
						t.Errorf("want a breach of %s", c.want)
					}
					return
				}
			}
			t.Error("no seed caught it")
		})
	}
}
