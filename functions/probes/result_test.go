package probes_test

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// withProbers returns a fixture with one game, whose probers each have a fresh pulse. "" is the one on the store.
func withProbers(t *testing.T, probers ...protocol.Worker) *fixture {
	f := newFixture(t, 1)
	for _, name := range probers {
		f.Check(new(health.PulseThrottle).Beat(t.Context(), f.Store, f.Now(), name, false))
	}
	return f
}

func (f *fixture) job() probing.Job {
	live, err := f.Servers.Live(f.T.Context())
	f.Check(err)
	return probing.JobOf(&live[0])
}

func (f *fixture) missOnStore(job probing.Job) {
	f.Check(f.Probes.ReportResult(f.T.Context(), "", job, probing.Finding{Result: protocol.RoundFailed}))
}

func TestAServerFailsOnlyOnceEveryRunningProberHasFailedIt(t *testing.T) {
	f := withProbers(t, "", "one", "two")
	f.miss("one", protocol.RoundFailed, "other_port")
	f.acquire("one", 0)
	f.miss("two", protocol.RoundFailed, "")
	f.wantCauses(status.CausePending)
	f.missOnStore(f.job())
	f.wantCauses(servers.CauseOtherPort)
}

func TestOneProberFailingTwiceIsNotTwo(t *testing.T) {
	f := withProbers(t, "one", "two")
	f.miss("one", protocol.RoundFailed, "")
	f.wait(time.Minute)
	f.miss("one", protocol.RoundFailed, "")
	f.wantCauses(status.CausePending)
}

func TestOneSuccessOverridesAnyFailure(t *testing.T) {
	f := withProbers(t, "", "one", "two")
	job := f.job()
	f.miss("one", protocol.RoundFailed, "")
	lease := f.acquire("two", 1)
	f.submit(lease, 1, f.answered(lease.Jobs[0]))
	f.missOnStore(job)
	f.wantCauses(status.CauseListed)
}

func TestAProberWithAStalePulseIsNotWaitedFor(t *testing.T) {
	f := withProbers(t, "one", "dead")
	f.miss("one", protocol.RoundFailed, "")
	f.wait(91 * time.Second)
	f.miss("one", protocol.RoundFailed, "an unknown symptom")
	f.wantCauses(servers.CauseNoAnswer)
}

func TestHeldResultsAloneFailNothingButDoNotBlockAFirmOne(t *testing.T) {
	f := withProbers(t, "one", "two")
	f.miss("one", protocol.RoundHeld, "")
	f.miss("two", protocol.RoundHeld, "")
	f.wantCauses(status.CausePending)
	f.wait(time.Minute)
	f.miss("two", protocol.RoundFailed, "")
	f.wantCauses(servers.CauseNoAnswer)
}

func TestFailuresFromBeforeARestartAreNotCounted(t *testing.T) {
	f := withProbers(t, "", "one")
	before := f.job()
	f.missOnStore(before)
	f.games[0] = f.operator.Game(f.games[0].Instance)
	f.wait(5 * time.Second)
	f.miss("one", protocol.RoundFailed, "")
	f.missOnStore(before)
	f.wantCauses(status.CausePending)
	f.missOnStore(f.job())
	f.wantCauses(servers.CauseNoAnswer)
}

func TestTwoFailuresAtOnceAreBothCounted(t *testing.T) {
	f := withProbers(t, "", "one")
	twin := f.twin()
	f.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Lease) },
		func() { twin.miss("one", protocol.RoundFailed, "") })
	f.missOnStore(f.job())
	f.wantCauses(servers.CauseNoAnswer)
}

func TestAReachableServersJobNamesOtherPublishersServersAsWitnesses(t *testing.T) {
	for _, c := range []struct{ publishers, each, witnesses, keys int }{
		{0, 0, 0, 0}, {1, 1, 1, 1}, {1, 4, 3, 1}, {2, 2, 3, 2}, {6, 2, 3, 3},
	} {
		f := newFixture(t, 2)
		f.Probe(true)
		f.wait(290 * time.Second)
		for range c.publishers {
			other := f.Approved(0)
			for _, instance := range []protocol.Instance{"a", "b", "c", "d"}[:c.each] {
				_, err := other.Game(instance).Publish(t.Context())
				f.Check(err)
			}
		}
		f.Probe(true)
		f.wait(10 * time.Second)
		witnesses, keys := f.acquire("one", 2).Jobs[0].Witnesses, map[protocol.PublicKey]bool{}
		for _, w := range witnesses {
			keys[w.Key] = true
		}
		if len(witnesses) != c.witnesses || len(keys) != c.keys || keys[f.operator.Key.Public()] {
			t.Errorf("%+v: got %d witnesses, of %d publishers", c, len(witnesses), len(keys))
		}
	}
}

func TestAMissFromLongAgoIsNotCounted(t *testing.T) {
	f := withProbers(t, "one", "two")
	f.miss("one", protocol.RoundFailed, "")
	f.wait(5 * time.Minute)
	f.Check(new(health.PulseThrottle).Beat(t.Context(), f.Store, f.Now(), "one", false))
	f.miss("two", protocol.RoundFailed, "")
	f.wantCauses(status.CausePending)
}
