package history_test

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

var admin = mastertest.Admin

// newEvening returns a master on which the club's "fair" had 2 players, and the other publisher's "toad" had 10,
// from 19:30 to 20:30. Half of that is stored, and half is still samples. Each server has played two games.
func newEvening(t *testing.T) *fixture {
	f := newFixture(t, march(25, 19, 30))
	f.owners["toad"] = f.other
	f.play(20, map[string]showing{"fair": {mapName: "wizard", players: 2}, "toad": {mapName: "swamp", players: 10}})
	f.play(40, map[string]showing{"fair": {mapName: "longest", players: 2}, "toad": {mapName: "pond", players: 10}})
	f.play(1, map[string]showing{"fair": {mapName: "longest"}, "toad": {mapName: "pond"}})
	return f
}

func (f *fixture) did(_ audit.Outcome, err error) {
	f.T.Helper()
	f.Check(err)
}

// wantOnlyFair fails unless nothing of "toad" shows.
func (f *fixture) wantOnlyFair(game stats.GameID) {
	f.T.Helper()
	public := f.public()
	for _, trace := range []string{"toad", "swamp", "pond", string(f.other.ID), string(f.id("toad"))} {
		if strings.Contains(public, trace) {
			f.T.Errorf("%s still shows", trace)
		}
	}
	totals := f.totals(stats.Day)
	same(f.T, "the player-hours, the peak and the record",
		[]float64{totals.Summary.PlayerHours, float64(totals.Summary.PeakPlayers), float64(totals.Record.Players)},
		[]float64{2, 2, 2})
	_, err := f.History.Server(f.T.Context(), f.id("toad"), stats.Day, 0)
	f.Want(protocol.CodeNotFound, err)
	_, err = f.History.Game(f.T.Context(), game)
	f.Want(protocol.CodeNotFound, err)
}

func (f *fixture) toadsGame() stats.GameID {
	return f.games(history.GameQuery{Server: f.id("toad"), Limit: 1}).Games[0].ID
}

// holds reports whether any item of history has the text, in its key or once unpacked.
func (f *fixture) holds(text string, kinds ...store.Kind) bool {
	for _, kind := range kinds {
		items, err := f.Memory.Range(f.T.Context(), store.Query{Kind: kind})
		f.Check(err)
		for _, it := range items {
			data, err := io.ReadAll(flate.NewReader(bytes.NewReader(it.Data)))
			f.Check(err)
			if strings.Contains(it.Sort+string(data), text) {
				return true
			}
		}
	}
	return false
}

func TestAHiddenServersPastGoesFromEveryViewAtOnceAndComesBack(t *testing.T) {
	ctx := t.Context()
	for name, set := range map[string]func(f *fixture, on bool) (audit.Outcome, error){
		"a hide": func(f *fixture, on bool) (audit.Outcome, error) {
			if on {
				return f.Servers.Hide(ctx, admin, f.ref("toad"), "", 0)
			}
			return f.Servers.Unhide(ctx, admin, f.ref("toad"))
		},
		"a suspension": func(f *fixture, on bool) (audit.Outcome, error) {
			if on {
				return f.Registry.Suspend(ctx, admin, f.other.ID, "", 0)
			}
			return f.Registry.Resume(ctx, admin, f.other.ID)
		},
		"a name rule": func(f *fixture, on bool) (audit.Outcome, error) {
			if on {
				return f.Servers.AddRules(ctx, admin, []namerules.Rule{{Words: "toad"}})
			}
			return f.Servers.RemoveRules(ctx, admin, []string{"toad"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newEvening(t)
			before, game := f.public(), f.toadsGame()
			same(t, "the record", f.totals(stats.Day).Record.Players, 12)
			f.did(set(f, true))
			f.wantOnlyFair(game)
			f.did(set(f, false))
			same(t, "the history", f.public(), before)
		})
	}
}

func TestARuleHidesAPastNameOrMapOfAServerThatIsShown(t *testing.T) {
	f := newFixture(t, march(25, 19, 30))
	f.play(5, map[string]showing{"main": {name: "T0AD hall", mapName: "wizard", players: 2}})
	f.play(5, map[string]showing{"main": {mapName: "toad", players: 2}, "home": {mapName: "t.o.a.d", players: 1, ownGame: true}})
	f.play(5, map[string]showing{"main": {mapName: "longest", players: 2}})
	f.play(1, map[string]showing{"main": {mapName: "longest"}})
	f.did(f.Servers.AddRules(t.Context(), admin, []namerules.Rule{{Words: "toad"}}))
	for _, trace := range []string{"T0AD", "toad", "t.o.a.d"} {
		if strings.Contains(f.public(), trace) {
			t.Errorf("%s still shows", trace)
		}
	}
	same(t, "the games left", len(f.games(history.GameQuery{Limit: 10}).Games), 1)
	same(t, "the last share", f.totals(stats.Day).Shares.Maps[2], stats.Share{PlayerHours: 0.25, Share: 15.0 / 35})
}

func TestImpossibleNumbersCountNowhereAndAnUnrankedServerOnlyInTotals(t *testing.T) {
	f := newFixture(t, march(25, 10, 0))
	f.play(30, map[string]showing{"fair": {players: 2}, "liar": {players: 255}, "bots": {players: 16}})
	f.did(f.Servers.SetUnranked(t.Context(), admin, f.ref("bots"), true))
	same(t, "the totals", f.totals(stats.Day).Summary,
		&stats.Figures{Minutes: 30, Players: 18, PeakPlayers: 18, PlayerHours: 9, Servers: 2})
	score := stats.Score{PlayerHours: 1, Uptime: 1, Provisional: true}
	same(t, "the rankings", f.places(stats.Day), []place{{1, "fair", score}, {1, string(f.club.ID), score}})
	same(t, "the unranked server's own figures", f.server("bots", stats.Day).Summary.PlayerHours, 8)
	club, err := f.History.Publisher(t.Context(), f.club.ID, stats.Day)
	f.Check(err)
	same(t, "the ranks on its publisher's page", []int{club.Servers[0].Rank, club.Servers[1].Rank}, []int{1, 0})
	same(t, "the first there", club.Servers[0].Server.Name, "fair")
}

func TestHistoryKeepsNoAddressHostKeyOrInviteNorTheNameOfAPlayersGame(t *testing.T) {
	f := newFixture(t, march(25, 19, 55))
	f.play(10, map[string]showing{"public": {players: 2}, "at-home": {players: 3, ownGame: true}})
	if !f.holds("public", store.History) || !f.holds("public", store.HistorySample) {
		t.Fatal("the search finds nothing, so it shows nothing")
	}
	listing, err := protocol.ParseListing(f.running["public"].Next().Listing)
	f.Check(err)
	for _, secret := range []string{"at-home", string(f.id("at-home")), f.From.String(), string(f.From.AsSlice()),
		string(listing.HostKey[:]), string(listing.Token)} {
		if f.holds(secret, store.History, store.HistorySample) {
			t.Errorf("history keeps %q", secret)
		}
	}
}

func TestTurningHistoryOffErasesItAndCountsLaterGamesWithNoName(t *testing.T) {
	f, ctx := newEvening(t), t.Context()
	game := f.toadsGame()
	f.did(f.History.TurnOff(ctx, admin, f.other.ID))
	f.wantOnlyFair(game)

	f.play(6, map[string]showing{"fair": {}, "toad": {}})
	f.Check(f.History.Purge(ctx))
	f.wantOnlyFair(game)
	f.play(240, map[string]showing{"fair": {}, "toad": {}}) // the block that it was erased in is stored
	f.wantOnlyFair(game)
	if f.holds("toad", store.History) || f.holds("swamp", store.History) || f.holds(string(f.other.ID), store.History) {
		t.Error("the erased history is still stored")
	}

	f.play(30, map[string]showing{"fair": {}, "toad": {mapName: "wizard", players: 4}})
	same(t, "the player-hours", f.totals(stats.Day).Summary.PlayerHours, 4)
	f.did(f.History.TurnOn(ctx, admin, f.other.ID))
	f.play(15, map[string]showing{"fair": {}, "toad": {mapName: "wizard", players: 4}})
	same(t, "its new history", f.server("toad", stats.Week).Summary,
		&stats.Figures{Minutes: 15, Players: 4, PeakPlayers: 4, PlayerHours: 1, Servers: 1})
}

func TestErasedHistoryStartsAfreshEvenIfTheDeletionFailsPartWay(t *testing.T) {
	f, ctx := newEvening(t), t.Context()
	game := f.toadsGame()
	f.did(f.History.Erase(ctx, admin, f.other.ID))
	f.play(6, map[string]showing{"fair": {}, "toad": {}})
	for allowed := 0; ; allowed++ {
		f.failCommitsAfter(min(allowed, 1), false)
		err := f.History.Purge(ctx)
		f.Spy.Intercept(nil)
		f.Clock.Advance(history.MaxAge)
		f.wantOnlyFair(game)
		if err == nil {
			break
		}
	}
	f.Clock.Advance(time.Minute)
	f.play(15, map[string]showing{"fair": {}, "toad": {mapName: "wizard", players: 4}})
	same(t, "its player-hours", f.server("toad", stats.Week).Summary.PlayerHours, 1)
}

func TestAServerThatOnlyTheHistoryKnowsIsFoundHiddenAndUnranked(t *testing.T) {
	f, ctx := newEvening(t), t.Context()
	game := f.toadsGame()
	f.show(nil)
	f.Clock.Advance(3 * time.Hour)
	f.Check(f.Servers.Purge(ctx))
	if records, err := f.Servers.All(ctx, ""); err != nil || len(records) > 0 {
		t.Fatalf("%d records are left (%v)", len(records), err)
	}
	for _, typed := range []string{"TOAD", string(f.id("toad"))} {
		ref, err := lookup.New(f.Store, f.Registry, f.Applications, f.Servers).Server(ctx, typed)
		if err != nil || ref != f.ref("toad") {
			t.Fatalf("%s is %v (%v)", typed, ref, err)
		}
	}
	f.did(f.Servers.SetUnranked(ctx, admin, f.ref("toad"), true))
	same(t, "the first place", f.places(stats.Day)[0].Name, "fair")
	f.did(f.Servers.Hide(ctx, admin, f.ref("toad"), "", 0))
	f.wantOnlyFair(game)

	f.owners["other"] = f.other
	f.show(map[string]showing{"other": {name: "Toad"}})
	same(t, "the servers listed under its name", len(f.Listed()), 0)
}

func TestAHideThatFollowedAGameCoversItsPastAndSurvivesAMove(t *testing.T) {
	f, ctx := newEvening(t), t.Context()
	game := f.toadsGame()
	f.owners["rude"] = f.other
	f.show(map[string]showing{"rude": {}, "toad": {}})
	f.did(f.Servers.Hide(ctx, admin, f.ref("rude"), "", 0))
	f.show(map[string]showing{"toad": {name: "rude"}})
	f.Check(f.Servers.Purge(ctx))
	f.wantOnlyFair(game)

	text := f.export()
	f.move()
	f.restore(text)
	renamed := map[string]showing{"toad": {name: "polite"}}
	f.show(renamed)
	same(t, "the servers listed after the move", len(f.Listed()), 0)

	f.did(f.Servers.Unhide(ctx, admin, f.ref("rude")))
	same(t, "the servers listed after the unhide", len(f.Listed()), 1)
	p, err := f.Registry.Publisher(ctx, f.other.ID)
	f.Check(err)
	same(t, "the flags left", len(p.Flags), 0)
}

func TestTheNewestGamesAreTheSameAtAnyLimitWhenARuleHidesSome(t *testing.T) {
	f := newFixture(t, march(25, 10, 0))
	f.play(5, map[string]showing{"a": {mapName: "wizard", players: 2}, "b": {mapName: "longest", players: 2}})
	f.play(5, map[string]showing{"a": {mapName: "swamp", players: 2}, "b": {mapName: "longest", players: 2}})
	f.play(5, map[string]showing{"a": {mapName: "swamp", players: 2}, "b": {mapName: "longest"}})
	f.play(1, map[string]showing{"a": {mapName: "wizard"}, "b": {mapName: "longest"}})
	f.did(f.Servers.AddRules(t.Context(), admin, []namerules.Rule{{Words: "swamp"}}))
	same(t, "the newest game's map", f.games(history.GameQuery{Limit: 1}).Games[0].Map, "longest")
}

func TestTheLastPageOfAServersGamesHasNoNextEvenIfItIsFull(t *testing.T) {
	f := newEvening(t)
	first := f.games(history.GameQuery{Server: f.id("toad"), Limit: 1})
	last := f.games(history.GameQuery{Server: f.id("toad"), Limit: 1, Before: first.Next})
	if first.Next == 0 || len(last.Games) != 1 || last.Games[0].Map != "swamp" || last.Next != 0 {
		t.Errorf("the pages are %+v and %+v", first, last)
	}
}

func TestAGameWithNoOwnerInTheHistoryLeavesNoneOfItsHostsWords(t *testing.T) {
	f := newFixture(t, march(25, 10, 0))
	f.did(f.History.TurnOff(t.Context(), admin, f.club.ID))
	f.play(10, map[string]showing{"a": {mapName: "rude words", players: 6}, "b": {mapName: "wizard", players: 2, ownGame: true}})
	maps := f.totals(stats.Day).Shares.Maps
	same(t, "the maps", []string{maps[0].Name, maps[1].Name}, []string{"wizard", ""})
}

func TestErasedHistoryIsGoneForAdminsAtOnceToo(t *testing.T) {
	f := newEvening(t)
	f.did(f.History.Erase(t.Context(), admin, f.other.ID))
	past, err := f.Servers.Past(t.Context())
	f.Check(err)
	same(t, "the servers", past, []servers.PastServer{{Ref: f.ref("fair"), Name: "fair"}})
}

func TestInheritedHidesUseUpNoInstances(t *testing.T) {
	f, ctx := newFixture(t, march(25, 10, 0)), t.Context()
	f.show(map[string]showing{"first": {name: "rude"}})
	f.did(f.Servers.Hide(ctx, admin, f.ref("first"), "", 0))
	for i := range 30 {
		f.show(map[string]showing{fmt.Sprint("again-", i): {name: "rude"}})
		f.Check(f.Servers.Purge(ctx))
		f.Clock.Advance(time.Minute)
	}
	f.show(map[string]showing{"polite": {}})
	same(t, "the servers listed", len(f.Listed()), 1)
}

// hiddenWithAnHeir returns a master on which the hide of "rude" has followed its name to "heir", now called otherwise.
func hiddenWithAnHeir(t *testing.T, length time.Duration) *fixture {
	f := newFixture(t, march(25, 10, 0))
	f.show(map[string]showing{"rude": {}})
	f.did(f.Servers.Hide(t.Context(), admin, f.ref("rude"), "", length))
	f.show(map[string]showing{"heir": {name: "rude"}})
	f.show(map[string]showing{"heir": {name: "polite"}})
	return f
}

func TestANewHideDoesNotCoverWhatAnEndedOneHadFollowed(t *testing.T) {
	f := hiddenWithAnHeir(t, time.Minute)
	f.Check(f.Servers.Purge(t.Context()))
	f.Clock.Advance(70 * time.Second)
	f.did(f.Servers.Hide(t.Context(), admin, f.ref("rude"), "", 0))
	same(t, "the servers listed", len(f.Listed()), 1)
}

func TestNotingAnInheritedHideDoesNotOutdateANewerExport(t *testing.T) {
	f := hiddenWithAnHeir(t, 0)
	older := f.export()
	f.did(f.Servers.Unhide(t.Context(), admin, f.ref("rude")))
	newer := f.export()
	f.move()
	f.restore(older)
	f.Clock.Advance(time.Minute)
	f.show(map[string]showing{"another": {name: "rude"}})
	f.Check(f.Servers.Purge(t.Context()))
	f.restore(newer)
	same(t, "the servers listed", len(f.Listed()), 1)
}

func TestGamesThatAllEndedTogetherCostNoReadOfEachServer(t *testing.T) {
	f := newFixture(t, march(25, 10, 0))
	playing, waiting := map[string]showing{}, map[string]showing{}
	for i := range 12 {
		name := fmt.Sprint("s", i)
		f.owners[name] = f.Approved(0)
		playing[name], waiting[name] = showing{mapName: "wizard", players: 2}, showing{mapName: "wizard"}
	}
	f.play(5, playing)
	f.play(2*60+20, waiting) // until their games are stored
	f.games(history.GameQuery{Limit: 1})
	f.Spy.Drain()
	f.games(history.GameQuery{Limit: 1})
	if calls := len(f.Spy.Drain()); calls > 3 {
		t.Errorf("the newest game took %d calls to the store", calls)
	}
}
