package ratelimit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// fixture is one limit, as several processes that share a store count it.
type fixture struct {
	clock     *storetest.Clock
	spy       *storetest.Spy
	processes []*Limiter
}

func newFixture(processes, limit int) fixture {
	f := fixture{clock: new(storetest.Clock)}
	f.spy = storetest.NewSpy(storetest.NewMemory(f.clock.Now))
	for range processes {
		f.processes = append(f.processes, New(f.spy, f.clock.Now, slog.New(slog.DiscardHandler), "requests", limit))
	}
	return f
}

func TestNobodyUnderTheLimitIsRefusedAndTheOvershootIsBounded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		processes, limit := 1+random.IntN(6), 1+random.IntN(200)
		f, allowed := newFixture(processes, limit), 0
		for sent := range 4 * limit {
			if err := f.processes[random.IntN(processes)].Spend(t.Context(), "a"); err == nil {
				allowed++
			} else if sent < limit {
				t.Fatalf("request %d of %d allowed was refused", sent+1, limit)
			}
		}
		if allowed > limit+processes*(limit/batches) || processes == 1 && allowed != limit {
			t.Fatalf("%d processes allowed %d at a limit of %d", processes, allowed, limit)
		}
	}
}

func TestNeitherAQuietCallerNorAFloodCostsWrites(t *testing.T) {
	f := newFixture(1, 120)
	spend := func(times int) (writes int, err error) {
		for range times {
			err = f.processes[0].Spend(t.Context(), "a")
		}
		return len(f.spy.Drain()), err
	}
	if writes, _ := spend(9); writes != 0 {
		t.Errorf("9 requests cost %d writes", writes)
	}
	writes, err := spend(5000)
	if refusal, _ := errors.AsType[*protocol.Error](err); writes != batches || refusal == nil || refusal.RetryAfter != 40 {
		t.Errorf("a flood cost %d writes, and got %+v", writes, refusal)
	}
	f.clock.Advance(40 * time.Second)
	if _, err := spend(1); err != nil {
		t.Errorf("after Retry-After: %v", err)
	}
}

func TestIPv6IsCountedByItsNetwork(t *testing.T) {
	l := newFixture(1, 1).processes[0]
	for _, c := range []struct {
		address string
		allowed bool
	}{
		{"2606:4700::1", true}, {"2606:4700::ffff:2", false}, {"2606:4700:0:1::1", true},
		{"8.8.8.8", true}, {"::ffff:8.8.8.8", false}, {"8.8.8.9", true},
	} {
		if err := l.SpendAddress(t.Context(), netip.MustParseAddr(c.address)); (err == nil) != c.allowed {
			t.Errorf("%s: %v", c.address, err)
		}
	}
}

func TestAFailingCounterLeavesTheLocalCountInForce(t *testing.T) {
	f := newFixture(1, 24)
	f.spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	for sent := range 25 {
		if err := f.processes[0].Spend(t.Context(), "a"); (err == nil) != (sent < 24) {
			t.Fatalf("request %d: %v", sent+1, err)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	l := newFixture(1, 120).processes[0]
	for i := range maxCallers + 100 {
		l.count(fmt.Sprint(i), 1, l.limit)
	}
	if len(l.callers) > maxCallers {
		t.Errorf("it remembers %d callers", len(l.callers))
	}
}
