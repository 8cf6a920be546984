package ratelimit_test

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestProcessesShareARationOfTheRegistrysReads(t *testing.T) {
	clock := new(storetest.Clock)
	memory := storetest.NewMemory(clock.Now)
	const limit, unitsEach = 1000, 10
	large := store.Item{Key: store.History.Key("large")}
	if err := memory.Commit(t.Context(), large.Replace(make([]byte, unitsEach*4096-1), 0)); err != nil {
		t.Fatal(err)
	}
	getter := ratelimit.RationReads(memory, clock.Now, "history", limit)
	ranger := ratelimit.RationReads(memory, clock.Now, "history", limit)
	for range 2 {
		units := 0
		for range limit {
			_, getErr := getter.Get(t.Context(), large.Key)
			_, rangeErr := ranger.Range(t.Context(), store.Query{Kind: store.History})
			for _, err := range []error{getErr, rangeErr} {
				if err == nil {
					units += unitsEach
				} else if protocol.CodeOf(err) != protocol.CodeRateLimited {
					t.Fatal(err)
				}
			}
		}
		// Each process pays after it has read a batch of 100.
		if units < limit || units > limit+200 {
			t.Errorf("they read %d units in a minute", units)
		}
		if _, err := store.StandingChanges.Read(t.Context(), getter); err != nil {
			t.Errorf("the other table was refused too: %v", err)
		}
		clock.Advance(time.Minute)
	}
}
