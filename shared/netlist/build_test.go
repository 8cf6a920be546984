package netlist_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func (f fixture) target(text string) netlist.Target {
	f.T.Helper()
	target, err := netlist.ParseTarget(text)
	f.Check(err)
	return target
}

func (f fixture) rule(action netlist.Action, target string) audit.Outcome {
	f.T.Helper()
	outcome, err := f.Netlist().SetRule(f.T.Context(), mastertest.Admin,
		netlist.Rule{Action: action, Target: f.target(target)})
	f.Check(err)
	return outcome
}

// blobs returns the ids of the blobs that a kind has chunks of.
func (f fixture) blobs(kind store.Kind) map[string]int {
	chunks := map[string]int{}
	for _, it := range f.Memory.Items(store.Live) {
		if parts := strings.Split(it.Sort, "/"); it.Kind == kind && len(parts) == 3 {
			chunks[parts[1]]++
		}
	}
	return chunks
}

func TestRulesApplyAtOnceAndAllowingOutranksEverything(t *testing.T) {
	f := newFixture(t)
	f.runAfter(0)
	f.rule(netlist.Block, "AS64501")
	f.rule(netlist.Block, "45.16.0.0/12")
	f.wantListed("1.0.0.0/24 5.0.0.0/16 6.0.0.0/24 45.0.0.0/11 185.220.101.7")
	f.rule(netlist.Allow, "AS64502")
	f.rule(netlist.Allow, "AS64500")
	f.rule(netlist.Allow, "6.0.0.0/25")
	f.rule(netlist.Block, "45.1.2.3")
	_, err := f.Netlist().RemoveRule(t.Context(), mastertest.Admin, f.target("AS13335"))
	f.Check(err)
	f.wantListed("6.0.0.128/25 45.0.0.0/16 45.2.0.0-45.31.255.255 185.220.101.7")

	if outcome := f.rule(netlist.Block, "45.1.2.3"); outcome.Changed {
		t.Errorf("the same rule again: %+v", outcome)
	}
	entries, err := audit.Search(t.Context(), f.Store, audit.Filter{Text: "netlist-"})
	f.Check(err)
	if len(entries) != 7 || f.sources.Fetches(netlisttest.Table) != 1 {
		t.Errorf("%d audit entries, %d fetches", len(entries), f.sources.Fetches(netlisttest.Table))
	}
}

func TestABadRuleIsRefusedAndLosesNothing(t *testing.T) {
	f := newFixture(t)
	full := store.Absent[netlist.Policy](netlist.PolicyKey)
	for i := range netlist.MaxRules {
		full.Value.Rules = append(full.Value.Rules, netlist.Rule{
			Action: netlist.Block, Target: netlist.Target{System: netlist.ASN(i + 1)},
			Note: strings.Repeat("<", netlist.MaxNote),
		})
	}
	f.Check(store.Apply(t.Context(), f.Store, full.Put()))
	for want, rule := range map[string]netlist.Rule{
		"500 rules": {Action: netlist.Block, Target: f.target("9.9.9.9")},
		"verdict":   {Action: "maybe", Target: f.target("AS1")},
		"note":      {Action: netlist.Allow, Target: f.target("AS1"), Note: strings.Repeat("x", netlist.MaxNote+1)},
	} {
		_, err := f.Netlist().SetRule(t.Context(), mastertest.Admin, rule)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if !cmp.Equal(f.status().Rules, full.Value.Rules) {
		t.Error("the rules changed")
	}
}

func TestOnlyRoutableAddressesAreListed(t *testing.T) {
	f := newFixture(t)
	f.sources.Set(netlisttest.List, "0.0.0.0/0\n")
	_, err := f.Netlist().PublishHeld(t.Context(), mastertest.Admin, f.runAfter(0).Held.ID())
	f.Check(err)
	ranges := f.published().Ranges
	for _, listed := range ranges {
		inside := protocol.Global(listed.First.Addr()) && protocol.Global(listed.Last.Addr())
		if !inside || protocol.Global((listed.First - 1).Addr()) || protocol.Global((listed.Last + 1).Addr()) {
			t.Errorf("%v is not a whole routable stretch", listed)
		}
	}
	if len(ranges) != 13 {
		t.Errorf("got %v", ranges)
	}
}

func TestAnUnchangedBuildKeepsItsSerialTimeAndChunks(t *testing.T) {
	f := newFixture(t)
	first := f.runAfter(0).Current
	f.Spy.Drain()
	if again := f.runAfter(day).Current; again != first || first.Serial != uint64(first.Time) {
		t.Errorf("%+v became %+v", first, again)
	}
	for _, call := range f.Spy.Drain() {
		if call.Method == storetest.Commit && call.Keys[0].Sort != "copies" {
			t.Errorf("it wrote %v", call.Keys)
		}
	}
}

func TestTheSerialRisesWithinASecondAfterAWipeAndWhenTheClockFalls(t *testing.T) {
	f := newFixture(t)
	serial := f.runAfter(0).Current.Serial
	for step, change := range []func(){
		func() { f.rule(netlist.Block, "9.9.9.1") },
		func() { f.Clock.Advance(-time.Minute); f.rule(netlist.Block, "9.9.9.3") },
		func() { f.Memory.Wipe(store.Live); f.runAfter(time.Hour) },
	} {
		change()
		if next := f.published().Serial; next <= serial {
			t.Errorf("step %d: %d followed %d", step, next, serial)
		}
		serial = f.published().Serial
	}
	f.wantListed("1.0.0.0/24 5.0.0.0/16 9.9.9.1 9.9.9.3 45.0.0.0/12 185.220.101.7")
}

func TestABuildOfUnderHalfTheAddressesWaitsForAnAdmin(t *testing.T) {
	f := newFixture(t, "NETLIST_IPTOASN_URL=", "NETLIST_TOR_URL=")
	f.runAfter(0)
	f.sources.Set(netlisttest.List, "45.0.0.0/13\n")
	f.runAfter(day)
	f.wantListed("45.0.0.0/13") // exactly half

	f.sources.Set(netlisttest.List, "45.0.0.1-45.3.255.255\n")
	stale := f.runAfter(day).Held
	f.sources.Set(netlisttest.List, "45.0.0.0/16\n")
	held := f.runAfter(day).Held
	if status := f.runAfter(day); !stale.Exists() || status.Held != held || !strings.Contains(status.Trouble(), "held") {
		t.Fatalf("got %+v", status.State)
	}
	_, err := f.Netlist().PublishHeld(t.Context(), mastertest.Admin, stale.ID())
	f.Want(protocol.CodeConflict, err)
	f.wantListed("45.0.0.0/13")

	_, err = f.Netlist().PublishHeld(t.Context(), mastertest.Admin, held.ID())
	f.Check(err)
	now := f.Now().Unix()
	if status := f.runAfter(day); status.Trouble() != "" || status.Current.Serial != uint64(now) {
		t.Errorf("got %+v", status.State)
	}
	f.wantListed("45.0.0.0/16")
}

func TestAHeldBuildIsDroppedWhenTheSourceRecovers(t *testing.T) {
	f := newFixture(t)
	first := f.runAfter(0).State
	if outcome := f.rule(netlist.Allow, "45.0.0.0/8"); !strings.Contains(outcome.Warning, "held") {
		t.Errorf("got %+v", outcome)
	}
	_, err := f.Netlist().RemoveRule(t.Context(), mastertest.Admin, f.target("45.0.0.0/8"))
	f.Check(err)
	if f.runAfter(time.Hour).State != first || len(f.blobs(store.Netlist)) != 1 {
		t.Errorf("got %+v, in %v", f.status().State, f.blobs(store.Netlist))
	}
}

// manyRanges make a build of several chunks.
const manyRanges = 140_000

func TestAReaderNeverSeesHalfOfABuild(t *testing.T) {
	f := newFixture(t, "NETLIST_IPTOASN_URL=", "NETLIST_TOR_URL=")
	f.sources.Set(netlisttest.List, netlisttest.Scattered(45<<24, manyRanges))
	old := f.runAfter(0).Current
	if chunks := f.blobs(store.Netlist)[old.Content.ID]; chunks < 2 {
		t.Fatalf("the build has %d chunks", chunks)
	}
	reader := fixture{f.Twin(f.sources.Settings()...), f.sources}
	seen := map[protocol.IPv4]int{}
	look := func() {
		ranges := reader.published().Ranges
		if first := ranges[0].First; len(ranges) != manyRanges || ranges[manyRanges-1].First != first+2*(manyRanges-1) {
			t.Errorf("a reader saw %d ranges, from %v to %v", len(ranges), first, ranges[len(ranges)-1])
		}
		seen[ranges[0].First>>24]++
	}

	// A reader between any two of the builder's writes.
	f.sources.Set(netlisttest.List, netlisttest.Scattered(46<<24, manyRanges))
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		err := proceed()
		if call.Method == storetest.Commit && call.Touches(store.Netlist) {
			look()
		}
		return err
	})
	f.runAfter(day)
	f.Spy.Intercept(nil)

	// A whole run, with its sweep, between a reader's two reads.
	f.sources.Set(netlisttest.List, netlisttest.Scattered(47<<24, manyRanges))
	reader.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Range }, func() { f.runAfter(day) })
	look()
	if seen[45] < 2 || seen[46] < 2 || seen[47] != 1 || len(f.blobs(store.Netlist)) != 1 ||
		len(f.blobs(store.NetlistSource)) != 2 {
		t.Errorf("saw %v; kept %v and %v", seen, f.blobs(store.Netlist), f.blobs(store.NetlistSource))
	}
}

func TestAFailureAtAnyWriteLeavesAWholeBuildAndTheNextRunTidiesUp(t *testing.T) {
	const changed = "1.0.0.0/24 5.0.0.0/16 45.0.0.0/12 185.220.101.9"
	for _, applied := range []bool{false, true} {
		for failAt, reached := 1, true; reached; failAt++ {
			f := newFixture(t)
			f.runAfter(0)
			f.sources.Set(netlisttest.Tor, "185.220.101.9\n")
			commits := 0
			f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
				if call.Method == storetest.Commit {
					commits++
					if commits == failAt && applied {
						f.Check(proceed())
					}
				}
				if commits >= failAt { // the process is dead from here on
					return storetest.ErrInjected
				}
				return proceed()
			})
			f.Clock.Advance(time.Hour)
			err := f.Netlist().Run(t.Context(), false)
			f.Spy.Intercept(nil)
			reached = commits >= failAt
			if reached != (err != nil) || !reached && failAt < 6 {
				t.Fatalf("write %d of %d: got %v", failAt, commits, err)
			}
			if got := netlisttest.Format(f.published()); got != netlisttest.Listed && got != changed {
				t.Errorf("write %d: the netlist is %q", failAt, got)
			}
			f.runAfter(time.Hour)
			f.wantListed(changed)
			builds, copies := f.blobs(store.Netlist), f.blobs(store.NetlistSource)
			if len(builds) != 1 || len(copies) != 4 {
				t.Errorf("write %d left %v and %v", failAt, builds, copies)
			}
		}
	}
}

// commitOf matches a commit whose first item has the given sort key.
func commitOf(sort string) func(storetest.Call) bool {
	return func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Keys[0].Sort == sort }
}

func TestASlowBuildNeitherUndoesANewerRuleNorLosesItsChunksToASweep(t *testing.T) {
	f := newFixture(t)
	f.runAfter(0)
	admin := fixture{f.Twin(f.sources.Settings()...), f.sources}
	for i, concurrent := range []func(){
		func() { // as an import does, without a build of its own
			policy := store.Absent[netlist.Policy](netlist.PolicyKey)
			policy.Value.Rules = admin.status().Rules
			policy.Value.Rules = append(policy.Value.Rules,
				netlist.Rule{Action: netlist.Allow, Target: f.target("185.220.101.10")})
			f.Check(store.Apply(t.Context(), admin.Store, policy.Put()))
		},
		func() { admin.runAfter(time.Minute) },
	} {
		f.sources.Set(netlisttest.Tor, fmt.Sprintf("185.220.101.7\n185.220.101.10\n185.220.102.%d\n", i))
		f.Spy.Before(commitOf("copies"), func() {
			f.Spy.Before(commitOf("state"), concurrent)
		})
		f.runAfter(time.Hour)
		f.wantListed(fmt.Sprintf("%s 185.220.102.%d", netlisttest.Listed, i))
	}

	f.sources.Set(netlisttest.Tor, "185.220.101.7\n")
	f.Spy.Before(commitOf("copies"), func() {
		// A process for which nothing is due, so that it only sweeps.
		fixture{f.Twin(append(f.sources.Settings(), "NETLIST_TOR_INTERVAL=24h")...), f.sources}.runAfter(time.Minute)
	})
	f.runAfter(time.Hour)
	f.wantListed(netlisttest.Listed)
}

func TestABuildWhoseChunksAreLostIsStoredAgainUnderItsSerial(t *testing.T) {
	f := newFixture(t)
	serial := f.runAfter(0).Current.Serial
	chunks, err := f.Store.Range(t.Context(), store.Query{Kind: store.Netlist, Prefix: "chunk/"})
	f.Check(err)
	f.Check(f.Store.Commit(t.Context(), chunks[0].Delete()))
	if got := f.runAfter(time.Hour).Current.Serial; got != serial {
		t.Errorf("%d followed %d", got, serial)
	}
	f.wantListed(netlisttest.Listed)
}

func TestFindSaysWhetherAnAddressIsListedAndWhy(t *testing.T) {
	f := newFixture(t)
	f.runAfter(0)
	f.rule(netlist.Allow, "AS64502")
	for address, want := range map[string]string{
		"5.0.1.1":       "true true AS64500 [/asn.txt] []",
		"185.220.101.7": "true true AS0 [/exits] []",
		"1.0.0.1":       "true true AS13335 [] [block]",
		"45.1.0.1":      "false true AS64502 [/ipv4.txt] [allow]",
		"6.0.0.1":       "false true AS64501 [] []",
		"0.0.0.0":       "false false AS0 [] []",
	} {
		found, err := f.Netlist().Find(t.Context(), " "+address+"\n")
		f.Check(err)
		var actions []netlist.Action
		for _, rule := range found.Rules {
			actions = append(actions, rule.Action)
		}
		got := fmt.Sprint(found.Listed, found.Routable, found.System, found.Sources, actions)
		got = strings.ReplaceAll(got, f.sources.URL, "")
		if got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
	_, err := f.Netlist().Find(t.Context(), "2001:db8::1")
	f.Want(protocol.CodeSchema, err)
}

func TestAnImplausibleBuildIsHeldWhicheverWayItMovedAndItsCorrectionIsNot(t *testing.T) {
	const good = "45.0.0.0/12"
	for _, bad := range []string{"0.0.0.0/0", "45.0.0.0/10", "45.0.0.0/16"} {
		f := newFixture(t, "NETLIST_IPTOASN_URL=", "NETLIST_TOR_URL=")
		build := func(list string) netlist.Status {
			f.sources.Set(netlisttest.List, list+"\n")
			return f.runAfter(day)
		}
		build(good)
		held := build(bad).Held
		f.wantListed(good)

		// Even if an admin publishes the mistake, and it drifts a little, the correction needs nobody.
		_, err := f.Netlist().PublishHeld(t.Context(), mastertest.Admin, held.ID())
		f.Check(err)
		if status := build(bad + "\n46.0.0.1"); status.Trouble() != "" {
			t.Errorf("after %s was published: %s", bad, status.Trouble())
		}
		build(good)
		f.wantListed(good)
	}
}

func TestAFirstBuildThatBlocksEverybodyIsHeld(t *testing.T) {
	f := newFixture(t, "NETLIST_IPTOASN_URL=", "NETLIST_TOR_URL=")
	f.sources.Set(netlisttest.List, "0.0.0.0/0\n")
	if status := f.runAfter(0); status.Current.Exists() || !strings.Contains(status.Trouble(), "quarter") {
		t.Fatalf("got %+v", status.State)
	}
	f.sources.Set(netlisttest.List, "45.0.0.0/12\n")
	f.runAfter(day)
	f.wantListed("45.0.0.0/12")
}

func TestGrowthFromASourcesFirstGoodCopyIsNotHeld(t *testing.T) {
	f := newFixture(t, "NETLIST_IPTOASN_URL=")
	f.sources.Set(netlisttest.List, "")
	f.runAfter(0)
	f.wantListed("185.220.101.7")
	f.sources.Set(netlisttest.List, "45.0.0.0/12\n")
	f.runAfter(day)
	f.wantListed("45.0.0.0/12 185.220.101.7")
}
