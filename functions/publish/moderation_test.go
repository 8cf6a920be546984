package publish_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// The names in these tests were made up by a language model.

func named(game *gamesim.Game, name string) *gamesim.Game {
	game.Change(func(l *protocol.Listing) { l.Name = name })
	return game
}

func (f fixture) startNamed(o mastertest.Operator, instance protocol.Instance, name string) *gamesim.Game {
	f.t.Helper()
	game := named(o.Game(instance), name)
	f.publish("", game)
	f.Probe(true)
	return game
}

// wantTold checks that a publish's answer, the explanation and the list agree. No reason means that the game is listed.
func (f fixture) wantTold(game *gamesim.Game, reason string) {
	f.t.Helper()
	answer, hidden := f.publish("", game), reason != ""
	report, err := f.Status.Report(f.t.Context(), f.Ref(game.ID()))
	f.Check(err)
	listed := slices.ContainsFunc(f.Listed(), func(e protocol.Entry) bool { return e.ID == game.ID() })
	if answer.Hidden != hidden || answer.Listed == hidden || listed == hidden || !strings.Contains(answer.Reason, reason) ||
		hidden && report.Explanation.Message != answer.Reason || report.Public().Hidden != hidden {
		f.t.Fatalf("%s: want %q, got listed %t, %+v, %+v", game.Instance, reason, listed, answer, report.Explanation)
	}
}

// apart returns the master as another process has it, such as a command.
func (f fixture) apart() *servers.Servers { return f.Twin().Servers }

func (f fixture) blockToad(reason string) {
	f.t.Helper()
	f.wantChanged(f.apart().AddRules(f.t.Context(), admin, []namerules.Rule{{Words: "toad", Reason: reason}}))
}

func TestAHideFollowsTheGameUntilItIsLifted(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(10)
	first, sibling := f.startNamed(o, "first", "Toad Hall"), f.startNamed(o, "sibling", "Quiet Pond")
	namesake := f.startNamed(f.Approved(0), "theirs", "Toad Hall")
	f.wantChanged(f.Servers.Hide(t.Context(), admin, f.Ref(first.ID()), "Rude", 0))
	inherited := "Rude (same game as hidden server " + string(first.ID())

	sameHost := named(o.Game("same-host"), "Brand New")
	sameHost.Host = first.Host
	f.publish("", sameHost)
	f.Probe(true)
	f.wantTold(sameHost, inherited)
	newKey := f.startNamed(f.secondKey(o), "new-key", "t.0.a.d HALL")
	f.wantTold(newKey, inherited)

	// Each step keeps only one thing of the step before.
	f.wantTold(named(first, "Second Name"), "Rude")
	second := f.startNamed(o, "second", "Second Name")
	f.wantTold(second, inherited)
	f.wantTold(named(second, "Third Name"), inherited)
	f.close(second)
	third := f.startNamed(o, "third", "Third Name")
	f.wantTold(third, inherited)
	f.wantListed(sibling, namesake)

	_, err := f.Servers.Unhide(t.Context(), admin, f.Ref(third.ID()))
	if f.Want(protocol.CodeConflict, err); !strings.Contains(err.Error(), string(first.ID())) {
		t.Errorf("the refusal doesn't name the hide to lift: %v", err)
	}
	f.hide(first, false)
	f.wantListed(first, sibling, namesake, sameHost, newKey, third)

	f.wait(1)
	f.hide(first, true)
	f.wantTold(third, "") // it inherited the earlier hide, not this one
}

func TestAHideFromFormat1WhichKeptNoNameFollowsTheGameToo(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	first := f.startNamed(o, "first", "Toad Hall")
	f.wantChanged(f.Registry.Hide(t.Context(), admin, o.ID, first.ID(), registry.Hiding{Reason: "Old"}))
	f.wantTold(f.startNamed(o, "second", "Toad Hall"), "Old")
}

func TestARuleCoversEveryTextAndActsInTheVeryNextRequest(t *testing.T) {
	for field, write := range map[string]func(*protocol.Listing, *protocol.Publish){
		"name":      func(l *protocol.Listing, _ *protocol.Publish) { l.Name = "Big T04D" },
		"map":       func(l *protocol.Listing, _ *protocol.Publish) { l.Map = "toad_v2" },
		"game type": func(l *protocol.Listing, _ *protocol.Publish) { l.Gametype = "t.o.a.d" },
		"variant":   func(_ *protocol.Listing, p *protocol.Publish) { p.Variant = "Toad" },
		"build":     func(_ *protocol.Listing, p *protocol.Publish) { p.Build = "1.0-toad" },
		"region":    func(_ *protocol.Listing, p *protocol.Publish) { p.Region = "eu-toad" },
	} {
		t.Run(field, func(t *testing.T) {
			f := newFixture(t)
			game := f.start(f.Approved(0), "main")
			game.Change(func(l *protocol.Listing) { write(l, &protocol.Publish{}) })
			send := func() protocol.PublishAnswer {
				p := game.Next()
				write(&protocol.Listing{}, &p)
				return f.send("", game, p)
			}
			send()
			f.wantListed(game)
			f.blockToad("No toads")
			f.wantListed()
			if a := send(); a.Listed || !a.Hidden || a.Reason != `No toads ("toad" in its `+field+` is blocked)` {
				t.Errorf("under the rule: %+v", a)
			}
			f.wantChanged(f.apart().RemoveRules(t.Context(), admin, []string{"T O A D"}))
			f.wantListed(game)
			f.wantTold(game, "")
		})
	}
}

func TestARenamedServerOrPublisherMeetsTheRulesAtOnce(t *testing.T) {
	f := newFixture(t)
	f.blockToad("")
	o, owls := f.Approved(0), f.Approved(0)
	f.wantChanged(f.apart().AddRules(t.Context(), admin, []namerules.Rule{{Words: "Night Owls", ReservedFor: owls.ID}}))
	game := f.start(o, "main")
	f.wantTold(f.startNamed(owls, "main", "Night Owls #1"), "")
	f.wantTold(named(game, "Night 0wls #2"), "is reserved for another publisher")
	f.wantTold(named(game, "Toad"), `"toad" in its name is blocked`)
	f.wantTold(named(game, "Toadstool Valley"), "")
	f.wait(1)
	f.wantChanged(f.Registry.Rename(t.Context(), admin, o.ID, "The Toad Club"))
	f.wantTold(game, "in its publisher's name")
}

func TestAPublishThatRacesWithAChangeOfRulesIsAnsweredByTheNewOnes(t *testing.T) {
	f := newFixture(t)
	game := named(f.start(f.Approved(0), "main"), "Toad")
	f.Spy.Before(writesServer, func() { f.blockToad("") })
	f.wantTold(game, "is blocked")
	f.wantTold(game, "is blocked")

	f.wantTold(named(game, "Newt"), "")
	f.Spy.Before(writesServer, func() { f.wantChanged(f.apart().RemoveRules(t.Context(), admin, []string{"toad"})) })
	f.wantTold(named(game, "Toad"), "")
	f.wantTold(game, "")
}

func TestUnder5000RulesASteadyHeartbeatReadsOnlyItsPublisherAndItsRecord(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	innocent, blocked := f.start(o, "innocent"), f.startNamed(o, "blocked", "word7")
	var list namerules.List
	for i := range 5000 {
		list.Words = append(list.Words, fmt.Sprint("word", i))
	}
	f.wantChanged(f.apart().AddRules(t.Context(), admin, list.Rules(namerules.Rule{Reason: strings.Repeat("r", 159)})))
	f.wantTold(blocked, strings.Repeat("r", 159)) // a process reads new rules once

	cold := f.Twin()
	cold.Serve(routes.Publish, publish.New)
	innocent.Client = cold.Client(o.Key)
	for _, game := range []*gamesim.Game{innocent, blocked, innocent, blocked} {
		f.wait(20)
		f.Spy.Drain()
		cold.Spy.Drain()
		game.Change(func(l *protocol.Listing) { l.Players++ })
		answer := f.publish("", game)
		calls := slices.Concat(f.Spy.Drain(), cold.Spy.Drain())
		readsRules := slices.ContainsFunc(calls, func(c storetest.Call) bool { return c.Touches(store.NameRules) })
		if readsRules || !slices.ContainsFunc(calls, writesServer) || answer.Hidden != (game == blocked) {
			t.Errorf("%s was answered %+v, after the calls %+v", game.Instance, answer, calls)
		}
	}
}

func TestABadRuleIsRefusedAndNoRuleIsReplaced(t *testing.T) {
	f := newFixture(t)
	f.blockToad("First")
	for want, rules := range map[string][]namerules.Rule{
		"at least 2":      {{Words: "newt"}, {Words: "a**"}},
		"printable ASCII": {{Words: "crapaud géant"}},
		"no publisher":    {{Words: "newt", ReservedFor: protocol.NewPublisherID()}},
		"remove that one": {{Words: "T.O.A.D", Reason: "Second"}},
	} {
		if _, err := f.Servers.AddRules(t.Context(), admin, rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", rules, err, want)
		}
	}
	set, err := f.Servers.NameRules(t.Context())
	if f.Check(err); !slices.Equal(set.Rules, []namerules.Rule{{Words: "toad", Reason: "First"}}) {
		t.Errorf("the rules are %+v", set.Rules)
	}
}

func TestATimedHideOrSuspensionEndsOnItsSecondWithNoJob(t *testing.T) {
	f := newFixture(t)
	o, other := f.Approved(0), f.Approved(0)
	hidden, suspended := f.startNamed(o, "main", "Toad Hall"), f.start(other, "main")
	f.wantChanged(f.Servers.Hide(t.Context(), admin, f.Ref(hidden.ID()), "Rude", time.Minute))
	f.wantChanged(f.Registry.Suspend(t.Context(), admin, other.ID, "Spam", time.Minute))
	until := "until " + f.Now().Add(time.Minute).UTC().Format("2006-01-02 15:04") + " UTC"
	follower := f.startNamed(o, "follower", "Toad Hall")
	f.wait(59)
	f.wantTold(hidden, until)
	f.wantTold(follower, until)
	if _, err := suspended.Publish(t.Context()); err == nil || !strings.Contains(err.Error(), "suspended "+until+": Spam") {
		t.Errorf("while suspended: %v", err)
	}
	f.wait(1)
	for _, game := range []*gamesim.Game{hidden, follower, suspended} {
		if answer := f.publish("", game); !answer.Listed {
			t.Errorf("%s: %+v", game.Instance, answer)
		}
	}
	f.wait(5) // a snapshot's life
	f.wantListed(hidden, follower, suspended)
}

func TestAnOperatorIsToldWhyAListedServerIsNotCounted(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	honest, overfull, unranked, twin := f.start(o, "honest"), f.start(o, "overfull"), f.start(o, "unranked"), o.Game("twin")
	overfull.Change(func(l *protocol.Listing) { l.Players = 255 })
	twin.Host = honest.Host
	f.publish("", twin)
	f.Probe(true)
	f.wantChanged(f.Servers.SetUnranked(t.Context(), admin, f.Ref(unranked.ID()), true))
	for game, want := range map[*gamesim.Game]struct{ warning, explanation string }{
		honest:   {"", "it is listed"},
		overfull: {servers.Overfull.Notice(), "it is listed, but " + servers.Overfull.Notice()},
		unranked: {servers.UnrankedNotice, "it is listed, but " + servers.UnrankedNotice},
		twin:     {servers.Duplicate.Notice(), "it is listed, but " + servers.Duplicate.Notice()},
	} {
		answer := f.publish("", game)
		report, err := f.Status.Report(t.Context(), f.Ref(game.ID()))
		f.Check(err)
		if !answer.Listed || strings.Join(answer.Warnings, "") != want.warning || report.Explanation.Message != want.explanation {
			t.Errorf("%s: %+v, %+v", game.Instance, answer, report.Explanation)
		}
	}
}

func TestTheAnswerNamesASecondEntryOnlyWhileTheListCountsAnother(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(10)
	first, second, third := f.start(o, "first"), f.start(o, "second"), f.start(o, "third")
	wantSecondEntries := func(want map[*gamesim.Game]bool) {
		t.Helper()
		for game, duplicate := range want {
			if answer := f.publish("", game); slices.Contains(answer.Warnings, servers.Duplicate.Notice()) != duplicate {
				t.Errorf("%s: want %t, got %+v", game.Instance, duplicate, answer)
			}
		}
	}
	// The one that was admitted first counts, though it is the last to show the host key.
	for _, game := range []*gamesim.Game{second, first} {
		game.Host = third.Host
		f.publish("", game)
		f.Probe(true)
	}
	wantSecondEntries(map[*gamesim.Game]bool{first: false, second: true, third: true})
	f.close(first)
	wantSecondEntries(map[*gamesim.Game]bool{second: false, third: true})
	f.close(second)
	wantSecondEntries(map[*gamesim.Game]bool{third: false})
}

func TestAServersRecentNamesOutliveItsRecordAndGoAfter30Days(t *testing.T) {
	f := newFixture(t)
	game := f.startNamed(f.Approved(0), "main", "One")
	wantNames := func(want string) {
		t.Helper()
		names, err := f.Servers.RecentNames(t.Context(), game.ID())
		var got []string
		for _, n := range names {
			got = append(got, n.Name)
		}
		if strings.Join(got, " ") != want || (want == "") != (protocol.CodeOf(err) == protocol.CodeNotFound) {
			t.Errorf("the names are %q (%v), want %q", got, err, want)
		}
	}
	after := func(d time.Duration) {
		f.Clock.Advance(d)
		f.Check(f.Servers.Purge(t.Context()))
	}
	for _, name := range []string{"Two", "One", "Three"} {
		f.publish("", named(game, name))
	}
	wantNames("Three One Two")
	f.Clock.Advance(10 * time.Hour)
	f.publish("", game)
	f.close(game)
	after(2 * time.Hour)
	wantNames("Three One Two")
	after(servers.NameRetention - 12*time.Hour)
	if wantNames("Three"); f.Holds("Two") {
		t.Error("an overdue name is still stored")
	}
	after(10 * time.Hour)
	if wantNames(""); f.count(store.PastNames) != 0 {
		t.Error("the names are still stored")
	}
}
