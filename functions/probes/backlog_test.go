package probes_test

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// calls counts the store's calls of one method since the last count, by kind.
func (f *fixture) calls(method storetest.Method) map[store.Kind]int {
	counts := map[store.Kind]int{}
	for _, call := range f.Spy.Drain() {
		if call.Method == method {
			counts[call.Keys[0].Kind]++
		}
	}
	return counts
}

func TestABacklogReadsTheServersAndTheLeasesOnceAndNotForEachLease(t *testing.T) {
	f := newFixture(t, 80)
	f.Spy.Drain()
	for range 10 {
		lease := f.acquire("one", 8)
		f.submit(lease, 1, f.answered(lease.Jobs[0])) // which moves the stamp
	}
	if ranges := f.calls(storetest.Range); ranges[store.Server] != 1 || ranges[store.Lease] != 1 {
		t.Errorf("10 leases made the ranges %v", ranges)
	}
	f.acquire("one", 0)
}

func TestALeaseIsShortOnlyIfTheStoreHasNoMore(t *testing.T) {
	f := newFixture(t, 9)
	f.acquire("one", 8)
	_, err := f.operator.Game("newcomer").Publish(t.Context())
	f.Check(err)
	f.acquire("one", 2)
}

func TestTwoProcessesShareABacklogWithoutLeasingAJobTwice(t *testing.T) {
	f := newFixture(t, 40)
	twin := f.twin()
	leased := map[protocol.ServerID]bool{}
	for _, process := range []*fixture{f, twin, f, f, twin} {
		for _, job := range process.acquire("one", 8).Jobs {
			leased[job.Server] = true
		}
	}
	if twin.acquire("one", 0); len(leased) != 40 {
		t.Errorf("%d of 40 servers were leased", len(leased))
	}
}

func TestABusyProcessSeesALeaseWithANumberThatCameFree(t *testing.T) {
	f := newFixture(t, 24)
	twin := f.twin()
	f.acquire("dead", 8)
	f.wait(probing.LeaseDuration + probing.RetryDelay - time.Second)
	f.acquire("one", 8)
	f.Clock.Advance(time.Second)
	twin.acquire("two", 8)
	f.acquire("one", 8)
	twin.acquire("two", 0)
}

func TestJobsThatAnotherProberDidAreSkippedInFewReads(t *testing.T) {
	f := newFixture(t, 90)
	f.Probe(true)
	f.wait(299 * time.Second)
	f.acquire("one", 0)
	f.Clock.Advance(time.Second)
	f.Probe(true) // which leaves the stamp alone
	f.Spy.Drain()
	f.Check(f.post(acquire, `{"worker":"one","count":1}`).Err())
	if gets := f.calls(storetest.Get)[store.Server]; gets != 7 {
		t.Errorf("90 finished jobs took %d reads, want 7", gets)
	}
}

func TestUpkeepDeletesLeasesAndMissesOnceTheyAreOverAndBeforeTheyExpire(t *testing.T) {
	f := withProbers(t, "one", "two")
	job := f.Serve(routes.Upkeep, upkeep.New).Job
	f.miss("one", protocol.RoundFailed, "")
	f.acquire("two", 1) // and dies
	for _, step := range []struct {
		after   time.Duration
		deleted int
	}{{0, 0}, {time.Minute, 2}, {4 * time.Minute, 1}, {5 * time.Minute, 0}} {
		f.Clock.Advance(step.after)
		f.Spy.Drain()
		if f.Check(job(t.Context())); f.calls(storetest.Commit)[store.Lease] != step.deleted {
			t.Errorf("%s later, upkeep did not delete %d items", step.after, step.deleted)
		}
	}
}
