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

func (r rig) target(text string) netlist.Target {
	r.T.Helper()
	target, err := netlist.ParseTarget(text)
	r.Check(err)
	return target
}

func (r rig) rule(verdict netlist.Verdict, target string) audit.Outcome {
	r.T.Helper()
	outcome, err := r.Netlist().SetRule(r.T.Context(), mastertest.Admin, netlist.Rule{Verdict: verdict, Target: r.target(target)})
	r.Check(err)
	return outcome
}

// blobs returns the ids of the blobs that a kind has chunks of.
func (r rig) blobs(kind store.Kind) map[string]int {
	chunks := map[string]int{}
	for _, it := range r.Memory.Items(store.Live) {
		if parts := strings.Split(it.Sort, "/"); it.Kind == kind && len(parts) == 3 {
			chunks[parts[1]]++
		}
	}
	return chunks
}

func TestRulesApplyAtOnceAndAllowingOutranksEverything(t *testing.T) {
	r := newRig(t)
	r.runAfter(0)
	r.rule(netlist.Block, "AS64501")
	r.rule(netlist.Block, "45.16.0.0/12")
	r.wantListed("1.0.0.0/24 5.0.0.0/16 6.0.0.0/24 45.0.0.0/11 185.220.101.7")
	r.rule(netlist.Allow, "AS64502")
	r.rule(netlist.Allow, "AS64500")
	r.rule(netlist.Allow, "6.0.0.0/25")
	r.rule(netlist.Block, "45.1.2.3")
	_, err := r.Netlist().RemoveRule(t.Context(), mastertest.Admin, r.target("AS13335"))
	r.Check(err)
	r.wantListed("6.0.0.128/25 45.0.0.0/16 45.2.0.0-45.31.255.255 185.220.101.7")

	if outcome := r.rule(netlist.Block, "45.1.2.3"); outcome.Changed {
		t.Errorf("the same rule again: %+v", outcome)
	}
	entries, err := audit.Search(t.Context(), r.Store, audit.Filter{Text: "netlist-"})
	if r.Check(err); len(entries) != 7 || r.sources.Fetches(netlisttest.Table) != 1 {
		t.Errorf("%d audit entries, %d fetches", len(entries), r.sources.Fetches(netlisttest.Table))
	}
}

func TestABadRuleIsRefusedAndLosesNothing(t *testing.T) {
	r := newRig(t)
	full := store.Absent[netlist.Policy](netlist.PolicyKey)
	for i := range netlist.MaxRules {
		full.Value.Rules = append(full.Value.Rules, netlist.Rule{
			Verdict: netlist.Block, Target: netlist.Target{System: netlist.ASN(i + 1)}, Note: strings.Repeat("<", netlist.MaxNote)})
	}
	r.Check(store.Apply(t.Context(), r.Store, full.Put()))
	for want, rule := range map[string]netlist.Rule{
		"500 rules": {Verdict: netlist.Block, Target: r.target("9.9.9.9")},
		"verdict":   {Verdict: "maybe", Target: r.target("AS1")},
		"note":      {Verdict: netlist.Allow, Target: r.target("AS1"), Note: strings.Repeat("x", netlist.MaxNote+1)},
	} {
		if _, err := r.Netlist().SetRule(t.Context(), mastertest.Admin, rule); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if !cmp.Equal(r.status().Rules, full.Value.Rules) {
		t.Error("the rules changed")
	}
}

func TestOnlyRoutableAddressesAreListed(t *testing.T) {
	r := newRig(t)
	r.sources.Set(netlisttest.List, "0.0.0.0/0\n")
	r.runAfter(0)
	ranges := r.published().Ranges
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
	r := newRig(t)
	first := r.runAfter(0).Current
	r.Spy.Drain()
	if again := r.runAfter(day).Current; again != first || first.Serial != uint64(first.Time) {
		t.Errorf("%+v became %+v", first, again)
	}
	for _, call := range r.Spy.Drain() {
		if call.Method == storetest.Commit && call.Keys[0].Sort != "copies" {
			t.Errorf("it wrote %v", call.Keys)
		}
	}
}

func TestTheSerialRisesWithinASecondAfterAWipeAndWhenTheClockFalls(t *testing.T) {
	r := newRig(t)
	serial := r.runAfter(0).Current.Serial
	for name, change := range []func(){
		func() { r.rule(netlist.Block, "9.9.9.1") },
		func() { r.Clock.Advance(-time.Minute); r.rule(netlist.Block, "9.9.9.3") },
		func() { r.Memory.Wipe(store.Live); r.runAfter(time.Hour) },
	} {
		change()
		if next := r.published().Serial; next <= serial {
			t.Errorf("step %d: %d followed %d", name, next, serial)
		}
		serial = r.published().Serial
	}
	r.wantListed("1.0.0.0/24 5.0.0.0/16 9.9.9.1 9.9.9.3 45.0.0.0/12 185.220.101.7")
}

func TestABuildOfUnderHalfTheAddressesWaitsForAnAdmin(t *testing.T) {
	r := newRig(t, "NETLIST_IPTOASN_URL=", "NETLIST_TOR_URL=")
	r.runAfter(0)
	r.sources.Set(netlisttest.List, "45.0.0.0/13\n")
	r.runAfter(day)
	r.wantListed("45.0.0.0/13") // exactly half

	r.sources.Set(netlisttest.List, "45.0.0.1-45.3.255.255\n")
	stale := r.runAfter(day).Held
	r.sources.Set(netlisttest.List, "45.0.0.0/16\n")
	held := r.runAfter(day).Held
	if status := r.runAfter(day); !stale.Exists() || status.Held != held || !strings.Contains(status.Trouble(), "held") {
		t.Fatalf("got %+v", status.State)
	}
	_, err := r.Netlist().PublishHeld(t.Context(), mastertest.Admin, stale.ID())
	r.Want(protocol.CodeConflict, err)
	r.wantListed("45.0.0.0/13")

	_, err = r.Netlist().PublishHeld(t.Context(), mastertest.Admin, held.ID())
	r.Check(err)
	now := r.Now().Unix()
	if status := r.runAfter(day); status.Trouble() != "" || status.Current.Serial != uint64(now) {
		t.Errorf("got %+v", status.State)
	}
	r.wantListed("45.0.0.0/16")
}

func TestAHeldBuildIsDroppedWhenTheSourceRecovers(t *testing.T) {
	r := newRig(t)
	first := r.runAfter(0).State
	if outcome := r.rule(netlist.Allow, "45.0.0.0/8"); !strings.Contains(outcome.Warning, "held") {
		t.Errorf("got %+v", outcome)
	}
	_, err := r.Netlist().RemoveRule(t.Context(), mastertest.Admin, r.target("45.0.0.0/8"))
	if r.Check(err); r.runAfter(time.Hour).State != first || len(r.blobs(store.Netlist)) != 1 {
		t.Errorf("got %+v, in %v", r.status().State, r.blobs(store.Netlist))
	}
}

// manyRanges make a build of several chunks.
const manyRanges = 140_000

func TestAReaderNeverSeesHalfOfABuild(t *testing.T) {
	r := newRig(t, "NETLIST_IPTOASN_URL=", "NETLIST_TOR_URL=")
	r.sources.Set(netlisttest.List, netlisttest.Scattered(45<<24, manyRanges))
	old := r.runAfter(0).Current
	if chunks := r.blobs(store.Netlist)[old.Content.ID]; chunks < 2 {
		t.Fatalf("the build has %d chunks", chunks)
	}
	reader := rig{r.Twin(r.sources.Settings()...), r.sources}
	seen := map[protocol.IPv4]int{}
	look := func() {
		ranges := reader.published().Ranges
		if first := ranges[0].First; len(ranges) != manyRanges || ranges[manyRanges-1].First != first+2*(manyRanges-1) {
			t.Errorf("a reader saw %d ranges, from %v to %v", len(ranges), first, ranges[len(ranges)-1])
		}
		seen[ranges[0].First>>24]++
	}

	// A reader between any two of the builder's writes.
	r.sources.Set(netlisttest.List, netlisttest.Scattered(46<<24, manyRanges))
	r.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		err := proceed()
		if call.Method == storetest.Commit && call.Touches(store.Netlist) {
			look()
		}
		return err
	})
	r.runAfter(day)
	r.Spy.Intercept(nil)

	// A whole run, with its sweep, between a reader's two reads.
	r.sources.Set(netlisttest.List, netlisttest.Scattered(47<<24, manyRanges))
	reader.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Range }, func() { r.runAfter(day) })
	look()
	if seen[45] < 2 || seen[46] < 2 || seen[47] != 1 || len(r.blobs(store.Netlist)) != 1 || len(r.blobs(store.NetlistSource)) != 2 {
		t.Errorf("saw %v; kept %v and %v", seen, r.blobs(store.Netlist), r.blobs(store.NetlistSource))
	}
}

func TestAFailureAtAnyWriteLeavesAWholeBuildAndTheNextRunTidiesUp(t *testing.T) {
	const changed = "1.0.0.0/24 5.0.0.0/16 45.0.0.0/12 185.220.101.9"
	for _, applied := range []bool{false, true} {
		for failAt, reached := 1, true; reached; failAt++ {
			r := newRig(t)
			r.runAfter(0)
			r.sources.Set(netlisttest.Tor, "185.220.101.9\n")
			commits := 0
			r.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
				if call.Method == storetest.Commit {
					if commits++; commits == failAt && applied {
						r.Check(proceed())
					}
				}
				if commits >= failAt { // the process is dead from here on
					return storetest.ErrInjected
				}
				return proceed()
			})
			r.Clock.Advance(time.Hour)
			err := r.Netlist().Run(t.Context(), false)
			r.Spy.Intercept(nil)
			if reached = commits >= failAt; reached != (err != nil) || !reached && failAt < 6 {
				t.Fatalf("write %d of %d: got %v", failAt, commits, err)
			}
			if got := netlisttest.Spell(r.published()); got != netlisttest.Listed && got != changed {
				t.Errorf("write %d: the netlist is %q", failAt, got)
			}
			r.runAfter(time.Hour)
			r.wantListed(changed)
			if builds, copies := r.blobs(store.Netlist), r.blobs(store.NetlistSource); len(builds) != 1 || len(copies) != 4 {
				t.Errorf("write %d left %v and %v", failAt, builds, copies)
			}
		}
	}
}

func TestASlowBuildNeitherUndoesANewerRuleNorLosesItsChunksToASweep(t *testing.T) {
	r := newRig(t)
	r.runAfter(0)
	admin := rig{r.Twin(r.sources.Settings()...), r.sources}
	for i, rival := range []func(){
		func() { // as an import does, without a build of its own
			policy := store.Absent[netlist.Policy](netlist.PolicyKey)
			policy.Value.Rules = admin.status().Rules
			policy.Value.Rules = append(policy.Value.Rules, netlist.Rule{Verdict: netlist.Allow, Target: r.target("185.220.101.10")})
			r.Check(store.Apply(t.Context(), admin.Store, policy.Put()))
		},
		func() { admin.runAfter(time.Minute) },
	} {
		r.sources.Set(netlisttest.Tor, fmt.Sprintf("185.220.101.7\n185.220.101.10\n185.220.102.%d\n", i))
		r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Keys[0].Sort == "copies" }, func() {
			r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Keys[0].Sort == "state" }, rival)
		})
		r.runAfter(time.Hour)
		r.wantListed(fmt.Sprintf("%s 185.220.102.%d", netlisttest.Listed, i))
	}

	r.sources.Set(netlisttest.Tor, "185.220.101.7\n")
	r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Keys[0].Sort == "copies" }, func() {
		// A process for which nothing is due, so that it only sweeps.
		rig{r.Twin(append(r.sources.Settings(), "NETLIST_TOR_INTERVAL=24h")...), r.sources}.runAfter(time.Minute)
	})
	r.runAfter(time.Hour)
	r.wantListed(netlisttest.Listed)
}

func TestABuildWhoseChunksAreLostIsStoredAgainUnderItsSerial(t *testing.T) {
	r := newRig(t)
	serial := r.runAfter(0).Current.Serial
	chunks, err := r.Store.Range(t.Context(), store.Query{Kind: store.Netlist, Prefix: "chunk/"})
	r.Check(err)
	r.Check(r.Store.Commit(t.Context(), chunks[0].Delete()))
	if got := r.runAfter(time.Hour).Current.Serial; got != serial {
		t.Errorf("%d followed %d", got, serial)
	}
	r.wantListed(netlisttest.Listed)
}

func TestFindSaysWhetherAnAddressIsListedAndWhy(t *testing.T) {
	r := newRig(t)
	r.runAfter(0)
	r.rule(netlist.Allow, "AS64502")
	for address, want := range map[string]string{
		"5.0.1.1":       "true true AS64500 [/asn.txt] []",
		"185.220.101.7": "true true AS0 [/exits] []",
		"1.0.0.1":       "true true AS13335 [] [block]",
		"45.1.0.1":      "false true AS64502 [/ipv4.txt] [allow]",
		"6.0.0.1":       "false true AS64501 [] []",
		"0.0.0.0":       "false false AS0 [] []",
	} {
		f, err := r.Netlist().Find(t.Context(), " "+address+"\n")
		r.Check(err)
		var verdicts []netlist.Verdict
		for _, rule := range f.Rules {
			verdicts = append(verdicts, rule.Verdict)
		}
		if got := strings.ReplaceAll(fmt.Sprint(f.Listed, f.Routable, f.System, f.Sources, verdicts), r.sources.URL, ""); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
	_, err := r.Netlist().Find(t.Context(), "2001:db8::1")
	r.Want(protocol.CodeSchema, err)
}
