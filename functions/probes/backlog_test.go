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
func (r *rig) calls(method storetest.Method) map[store.Kind]int {
	counts := map[store.Kind]int{}
	for _, call := range r.Spy.Drain() {
		if call.Method == method {
			counts[call.Keys[0].Kind]++
		}
	}
	return counts
}

func TestABacklogReadsTheServersAndTheLeasesOnceAndNotForEachLease(t *testing.T) {
	r := newRig(t, 80)
	r.Spy.Drain()
	for range 10 {
		lease := r.acquire("one", 8)
		r.submit(lease, 1, r.answered(lease.Jobs[0])) // which moves the stamp
	}
	if ranges := r.calls(storetest.Range); ranges[store.Server] != 1 || ranges[store.Lease] != 1 {
		t.Errorf("10 leases made the ranges %v", ranges)
	}
	r.acquire("one", 0)
}

func TestALeaseIsShortOnlyIfTheStoreHasNoMore(t *testing.T) {
	r := newRig(t, 9)
	r.acquire("one", 8)
	_, err := r.operator.Game("newcomer").Publish(t.Context())
	r.Check(err)
	r.acquire("one", 2)
}

func TestTwoProcessesShareABacklogWithoutLeasingAJobTwice(t *testing.T) {
	r := newRig(t, 40)
	twin := r.twin()
	leased := map[protocol.ServerID]bool{}
	for _, process := range []*rig{r, twin, r, r, twin} {
		for _, job := range process.acquire("one", 8).Jobs {
			leased[job.Server] = true
		}
	}
	if twin.acquire("one", 0); len(leased) != 40 {
		t.Errorf("%d of 40 servers were leased", len(leased))
	}
}

func TestABusyProcessSeesALeaseInASlotThatCameFree(t *testing.T) {
	r := newRig(t, 24)
	twin := r.twin()
	r.acquire("dead", 8)
	r.pass(probing.LeaseDuration + probing.RetryDelay - time.Second)
	r.acquire("one", 8)
	r.Clock.Advance(time.Second)
	twin.acquire("two", 8)
	r.acquire("one", 8)
	twin.acquire("two", 0)
}

func TestJobsThatAnotherProberDidAreSkippedInFewReads(t *testing.T) {
	r := newRig(t, 90)
	r.Probe(true)
	r.pass(299 * time.Second)
	r.acquire("one", 0)
	r.Clock.Advance(time.Second)
	r.Probe(true) // which leaves the stamp alone
	r.Spy.Drain()
	r.Check(r.post(acquire, `{"worker":"one","count":1}`).Err())
	if gets := r.calls(storetest.Get)[store.Server]; gets != 7 {
		t.Errorf("90 finished jobs took %d reads, want 7", gets)
	}
}

func TestUpkeepDeletesLeasesAndTalliesOnceTheyAreOverAndBeforeTheyExpire(t *testing.T) {
	r := withProbers(t, "one", "two")
	job := r.Serve(routes.Upkeep, upkeep.New).Job
	r.miss("one", protocol.RoundFailed, "")
	r.acquire("two", 1) // and dies
	for _, step := range []struct {
		after   time.Duration
		deleted int
	}{{0, 0}, {time.Minute, 2}, {4 * time.Minute, 1}, {5 * time.Minute, 0}} {
		r.Clock.Advance(step.after)
		r.Spy.Drain()
		if r.Check(job(t.Context())); r.calls(storetest.Commit)[store.Lease] != step.deleted {
			t.Errorf("%s later, upkeep did not delete %d items", step.after, step.deleted)
		}
	}
}
