package probes_test

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// withProbers returns a rig with one game, whose probers each have a fresh pulse. "" is the one on the store.
func withProbers(t *testing.T, probers ...protocol.Worker) *rig {
	r := newRig(t, 1)
	for _, name := range probers {
		r.Check(new(health.Pacer).Beat(t.Context(), r.Store, r.Now(), name, false))
	}
	return r
}

func (r *rig) job() probing.Job {
	live, err := r.Servers.Live(r.T.Context())
	r.Check(err)
	return probing.JobOf(&live[0])
}

func (r *rig) missOnStore(job probing.Job) {
	r.Check(r.Probes.ReportResult(r.T.Context(), "", job, probing.Finding{Result: protocol.RoundFailed}))
}

func TestAServerFailsOnlyOnceEveryRunningProberHasFailedIt(t *testing.T) {
	r := withProbers(t, "", "one", "two")
	r.miss("one", protocol.RoundFailed, "other_port")
	r.acquire("one", 0)
	r.miss("two", protocol.RoundFailed, "")
	r.wantCauses(status.CausePending)
	r.missOnStore(r.job())
	r.wantCauses(status.CauseOtherPort)
}

func TestOneProberFailingTwiceIsNotTwo(t *testing.T) {
	r := withProbers(t, "one", "two")
	r.miss("one", protocol.RoundFailed, "")
	r.pass(time.Minute)
	r.miss("one", protocol.RoundFailed, "")
	r.wantCauses(status.CausePending)
}

func TestOneSuccessOutweighsAnyFailure(t *testing.T) {
	r := withProbers(t, "", "one", "two")
	job := r.job()
	r.miss("one", protocol.RoundFailed, "")
	lease := r.acquire("two", 1)
	r.submit(lease, 1, r.answered(lease.Jobs[0]))
	r.missOnStore(job)
	r.wantCauses(status.CauseListed)
}

func TestAProberWithAStalePulseIsNotWaitedFor(t *testing.T) {
	r := withProbers(t, "one", "dead")
	r.miss("one", protocol.RoundFailed, "")
	r.pass(91 * time.Second)
	r.miss("one", protocol.RoundFailed, "an unknown symptom")
	r.wantCauses(status.CauseNoAnswer)
}

func TestHeldVerdictsAloneFailNothingButDoNotBlockAFirmOne(t *testing.T) {
	r := withProbers(t, "one", "two")
	r.miss("one", protocol.RoundHeld, "")
	r.miss("two", protocol.RoundHeld, "")
	r.wantCauses(status.CausePending)
	r.pass(time.Minute)
	r.miss("two", protocol.RoundFailed, "")
	r.wantCauses(status.CauseNoAnswer)
}

func TestFailuresFromBeforeARestartAreNotCounted(t *testing.T) {
	r := withProbers(t, "", "one")
	before := r.job()
	r.missOnStore(before)
	r.games[0] = r.operator.Game(r.games[0].Instance)
	r.pass(5 * time.Second)
	r.miss("one", protocol.RoundFailed, "")
	r.missOnStore(before)
	r.wantCauses(status.CausePending)
	r.missOnStore(r.job())
	r.wantCauses(status.CauseNoAnswer)
}

func TestTwoFailuresAtOnceAreBothCounted(t *testing.T) {
	r := withProbers(t, "", "one")
	twin := r.twin()
	r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Lease) },
		func() { twin.miss("one", protocol.RoundFailed, "") })
	r.missOnStore(r.job())
	r.wantCauses(status.CauseNoAnswer)
}

func TestAReachableServersJobNamesOtherPublishersServersAsWitnesses(t *testing.T) {
	for _, c := range []struct{ publishers, each, witnesses, keys int }{{0, 0, 0, 0}, {1, 1, 1, 1}, {1, 4, 3, 1}, {2, 2, 3, 2}, {6, 2, 3, 3}} {
		r := newRig(t, 2)
		r.Probe(true)
		r.pass(290 * time.Second)
		for range c.publishers {
			other := r.Approved(0)
			for _, instance := range []protocol.Instance{"a", "b", "c", "d"}[:c.each] {
				_, err := other.Game(instance).Publish(t.Context())
				r.Check(err)
			}
		}
		r.Probe(true)
		r.pass(10 * time.Second)
		witnesses, keys := r.acquire("one", 2).Jobs[0].Witnesses, map[protocol.PublicKey]bool{}
		for _, w := range witnesses {
			keys[w.Key] = true
		}
		if len(witnesses) != c.witnesses || len(keys) != c.keys || keys[r.operator.Key.Public()] {
			t.Errorf("%+v: got %d witnesses, of %d publishers", c, len(witnesses), len(keys))
		}
	}
}

func TestAMissFromLongAgoIsNotCounted(t *testing.T) {
	r := withProbers(t, "one", "two")
	r.miss("one", protocol.RoundFailed, "")
	r.pass(5 * time.Minute)
	r.Check(new(health.Pacer).Beat(t.Context(), r.Store, r.Now(), "one", false))
	r.miss("two", protocol.RoundFailed, "")
	r.wantCauses(status.CausePending)
}
