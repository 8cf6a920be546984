package history_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// failCommitsAfter lets so many commits of history pass, and fails the rest: with applied, after making them.
func (f *fixture) failCommitsAfter(allowed int, applied bool) {
	var commits atomic.Int64
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		failing := commits.Load() > int64(allowed)
		if call.Method == storetest.Commit && call.Touches(store.History) {
			failing = commits.Add(1) > int64(allowed)
			if failing && applied {
				_ = proceed()
			}
		}
		if failing {
			return storetest.ErrInjected // reads too, so that the writer can't find out what happened
		}
		return proceed()
	})
}

func TestARollUpThatFailsAtAnyWriteCountsEachMinuteOnce(t *testing.T) {
	both := map[string]showing{"one": {mapName: "wizard", players: 2}, "two": {mapName: "wizard", players: 4}}
	check := func(f *fixture) {
		f.Clock.Advance(history.MaxAge)
		same(t, "the totals", f.totals(stats.Day).Summary.PlayerHours, 1)
		same(t, "the maps", f.server("two", stats.Day).Shares.Maps[0].PlayerHours, 4.0/6)
		same(t, "the ranking", f.places(stats.Day)[0].PlayerHours, 4.0/6)
		same(t, "the games", len(f.games(history.GameQuery{Limit: 10}).Games), 2)
	}
	for _, applied := range []bool{false, true} {
		for allowed := 0; ; allowed++ {
			f := newFixture(t, march(31, 23, 45))
			f.play(10, both)
			f.play(7, map[string]showing{"one": {}, "two": {}})
			f.failCommitsAfter(allowed, applied)
			err := f.job(t.Context())
			f.Spy.Intercept(nil)
			check(f)
			f.sample()
			check(f)
			if err == nil {
				if allowed < 7 { // the totals, the directory, two servers, their games and the cursor
					t.Fatalf("the roll-up made only %d writes", allowed)
				}
				break
			}
		}
	}
}

func TestOfTwoRunsAtOnceOneRecordsTheMinute(t *testing.T) {
	f := newFixture(t, march(25, 10, 0))
	f.play(1, map[string]showing{"main": {players: 6}})
	twin := f.Twin("PROBE=off")
	f.Spy.Before(func(call storetest.Call) bool {
		return call.Method == storetest.Commit && call.Touches(store.HistorySample)
	},
		func() { f.Check(twin.History.Sample(t.Context(), twin.List)) })
	f.play(2, map[string]showing{"main": {players: 6}})
	same(t, "the totals", f.totals(stats.Day).Summary,
		&stats.Figures{Minutes: 3, Players: 6, PeakPlayers: 6, PlayerHours: 0.3, Servers: 1})
}

func TestAServerThatStaysAwayAfterAnOutageIsDownOnceItHasHadTimeToReturn(t *testing.T) {
	f := newFixture(t, march(25, 10, 0))
	f.play(10, map[string]showing{"stays": {}, "gone": {}})
	f.Clock.Advance(time.Hour)
	f.play(13, map[string]showing{"stays": {}})
	same(t, "the uptimes", []float64{*f.server("stays", stats.Day).Uptime, *f.server("gone", stats.Day).Uptime},
		[]float64{1, 0.5})
}

func TestAClockThatJumpsAheadAndBackCostsNoHistory(t *testing.T) {
	f := newEvening(t)
	const jump = 2 * 365 * 24 * time.Hour
	f.Clock.Advance(jump)
	for range 10 { // no game can publish to such a clock
		f.sample()
		f.Clock.Advance(time.Minute)
	}
	f.Clock.Advance(-jump)
	f.play(30, map[string]showing{"fair": {players: 2}, "toad": {}})
	same(t, "the player-hours", f.totals(stats.Day).Summary.PlayerHours, 13)
}

func TestADamagedItemCostsOnlyItsOwnFigures(t *testing.T) {
	f := newEvening(t)
	for _, q := range []store.Query{
		{Kind: store.HistorySample, Reverse: true, Limit: 1}, {Kind: store.History, Prefix: "server/" + string(f.other.ID)},
	} {
		items, err := f.Memory.Range(t.Context(), q)
		f.Check(err)
		f.Check(f.Memory.Commit(t.Context(), items[0].Replace([]byte("damaged"), items[0].Expires)))
	}
	f.play(240, map[string]showing{"fair": {players: 1}, "toad": {}})
	same(t, "the undamaged server's player-hours", f.server("fair", stats.Day).Summary.PlayerHours, 6)
	if lines := strings.Count(f.Logged.String(), "a stored item is damaged"); lines != 2 {
		t.Errorf("the two damaged items are logged %d times", lines)
	}
}

func TestSamplesThatWereNotStoredOutlastALongOutageAndAnOldExport(t *testing.T) {
	for _, moved := range []bool{false, true} {
		f := newEvening(t)
		text := f.export()
		f.Clock.Advance(20 * 24 * time.Hour)
		if moved {
			f.move()
			f.restore(text)
		}
		f.Check(f.History.PurgeSamples(t.Context())) // upkeep may run before the job does
		if f.holds("", store.HistorySample) {
			t.Error("old samples are still kept")
		}
		f.sample()
		same(t, "the player-hours", f.totals(stats.Month).Summary.PlayerHours, 12)
		same(t, "the games", len(f.games(history.GameQuery{Limit: 10}).Games), 4)
	}
}

func TestHistoryIsDeletedWhenThePrivacyPageSays(t *testing.T) {
	f := newEvening(t)
	f.play(240, nil)
	for _, c := range []struct {
		what string
		at   time.Time
		kept func() bool
	}{
		{"samples", march(28, 0, 0), func() bool {
			f.Check(f.History.PurgeSamples(t.Context()))
			return f.holds("toad", store.HistorySample)
		}},
		{"games", march(26, 0, 0).Add(history.GameRetention), func() bool { return f.holds("games/", store.History) }},
		{"the name", march(25, 20, 30).Add(history.Retention), func() bool { return f.holds("toad", store.History) }},
		{"figures", march(32, 0, 0).Add(history.Retention), func() bool { return f.holds("swamp", store.History) }},
	} {
		f.moveTo(c.at.Add(-time.Second))
		before := c.kept()
		f.moveTo(c.at)
		if !before || c.kept() {
			t.Errorf("%s: kept just before %s: %v; kept then: %v", c.what, c.at, before, c.kept())
		}
	}
}

func TestWithHistoryOffNothingIsKeptOrShown(t *testing.T) {
	f := newFixture(t, march(25, 10, 0), "HISTORY=off")
	f.play(3, map[string]showing{"main": {players: 2}})
	_, err := f.History.Totals(t.Context(), stats.Day, 0)
	f.Want(protocol.CodeNotFound, err)
	if f.holds("", store.History, store.HistorySample) {
		t.Error("something is kept")
	}
}

func (f *fixture) export() string {
	var text strings.Builder
	_, err := backup.Full(f.T.Context(), &text, f.Store, f.Key.ID(), f.Now())
	f.Check(err)
	return text.String()
}

func (f *fixture) restore(text string) (changed int) {
	f.T.Helper()
	contents, err := backup.Read(strings.NewReader(text))
	f.Check(err)
	importer := backup.Importer{Self: f.Key.ID(), Settings: f.Settings, Registry: f.Registry, Store: f.Store,
		Now: f.Now, Log: f.Log}
	report, err := importer.Import(f.T.Context(), admin, contents)
	f.Check(err)
	return report.Changed()
}

// move empties the store, and starts the job in a new process.
func (f *fixture) move() {
	f.Memory.Wipe(store.Registry)
	f.Memory.Wipe(store.Live)
	twin := f.Twin("PROBE=off")
	f.job = func(ctx context.Context) error { return twin.History.Sample(ctx, twin.List) }
}

func TestHistorySurvivesExportAndImportAndGoesOn(t *testing.T) {
	f := newEvening(t)
	before, text := f.public(), f.export()
	f.move()
	f.sample() // the new master has been started before the import
	f.restore(text)
	same(t, "the history", f.public(), before)
	same(t, "what a second import changes", f.restore(text), 0)
	f.play(240, map[string]showing{"fair": {players: 1}, "toad": {}})
	same(t, "what an old export changes", f.restore(text), 0)
	same(t, "the player-hours", f.totals(stats.Day).Summary.PlayerHours, 16)
}

func TestAnImportJoinsAnOlderHistoryToANewerOne(t *testing.T) {
	f := newFixture(t, march(25, 3, 30))
	publishers := f.export()
	f.play(30, map[string]showing{"main": {mapName: "wizard", players: 2}})
	f.play(5, map[string]showing{"main": {}})
	old := f.export()
	f.move()
	f.restore(publishers)
	f.moveTo(march(25, 11, 30))
	f.play(30, map[string]showing{"main": {mapName: "wizard", players: 4}})
	f.play(5, map[string]showing{"main": {}})
	f.restore(old)
	same(t, "the player-hours", []float64{f.totals(stats.Day).Summary.PlayerHours,
		f.server("main", stats.Day).Summary.PlayerHours, f.places(stats.Week)[0].PlayerHours}, []float64{3, 3, 3})
}

func TestAnOlderExportDoesNotBringBackErasedHistory(t *testing.T) {
	f := newEvening(t)
	game, text := f.toadsGame(), f.export()
	f.did(f.History.Erase(t.Context(), admin, f.other.ID))
	f.Clock.Advance(10 * time.Minute)
	f.Check(f.History.Purge(t.Context()))
	f.restore(text)
	f.wantOnlyFair(game)
	if f.holds("toad", store.History) {
		t.Error("the erased history is stored again")
	}
}

func TestAnExportMadeDuringAnErasureDoesNotBringTheHistoryBack(t *testing.T) {
	for _, moved := range []bool{false, true} {
		f := newEvening(t)
		f.did(f.History.Erase(t.Context(), admin, f.other.ID))
		text := f.export()
		if moved { // so the import below is a repeat
			f.move()
			f.restore(text)
		}
		f.Clock.Advance(10 * time.Minute)
		f.Check(f.History.Purge(t.Context()))
		f.play(15, map[string]showing{"fair": {}, "toad": {mapName: "chillout", players: 4}})
		f.play(200, map[string]showing{"fair": {}, "toad": {mapName: "chillout"}})
		want := f.public()
		f.restore(text)
		f.Check(f.History.Purge(t.Context()))
		if f.holds("swamp", store.History) || f.holds("pond", store.History) {
			t.Errorf("the erased history is stored again (moved: %t)", moved)
		}
		same(t, "the history", f.public(), want)
	}
}

func TestAnExportMadeJustAsAnErasureEndsDoesNotBringTheHistoryBack(t *testing.T) {
	for _, next := range []store.Kind{store.History, store.HistorySample, store.HistoryChoice} {
		f := newEvening(t)
		f.did(f.History.Erase(t.Context(), admin, f.other.ID))
		f.Clock.Advance(10 * time.Minute)
		f.Spy.Before(func(call storetest.Call) bool { return call.Touches(next) }, func() {
			f.Check(f.History.Purge(t.Context()))
		})
		f.restore(f.export())
		f.Check(f.History.Purge(t.Context()))
		if f.holds("swamp", store.History) || f.holds("pond", store.History) {
			t.Errorf("the erasure ended before the export read the kind %s, and its history is stored again", next.Name)
		}
	}
}

func TestAnErasureInANewerExportDeletesWhatAnOlderOneBrought(t *testing.T) {
	f := newEvening(t)
	game, older := f.toadsGame(), f.export()
	purge := func() {
		f.Clock.Advance(10 * time.Minute)
		f.Check(f.History.Purge(t.Context()))
	}
	f.did(f.History.Erase(t.Context(), admin, f.other.ID))
	purge()
	newer := f.export()
	f.move()
	f.restore(older)
	f.restore(newer)
	purge()
	f.wantOnlyFair(game)
	if f.holds("toad", store.History) {
		t.Error("the erased history is still stored")
	}
	f.play(15, map[string]showing{"fair": {}, "toad": {mapName: "wizard", players: 4}})
	same(t, "its new player-hours", f.server("toad", stats.Week).Summary.PlayerHours, 1)
}

func TestAnImportedErasureSparesWhatTheExportRecordedAfterIt(t *testing.T) {
	for _, olderIsErasing := range []bool{false, true} {
		f := newEvening(t)
		older := f.export()
		f.did(f.History.Erase(t.Context(), admin, f.other.ID))
		if olderIsErasing {
			older = f.export()
		}
		f.Clock.Advance(10 * time.Minute)
		f.Check(f.History.Purge(t.Context()))
		f.play(15, map[string]showing{"fair": {}, "toad": {mapName: "chillout", players: 4}}) // in the erasure's own hour
		f.play(200, map[string]showing{"fair": {}, "toad": {mapName: "chillout"}})
		want, newer := f.public(), f.export()
		f.move()
		f.restore(older)
		f.restore(newer)
		f.Check(f.History.Purge(t.Context()))
		same(t, "the history", f.public(), want)
		same(t, "what a second import changes", f.restore(newer), 0)
		if f.holds("swamp", store.History) || f.holds("pond", store.History) {
			t.Error("the erased history is still stored")
		}
	}
}

func TestAnImportedErasureSparesWhatThisMasterRecordedAfterIt(t *testing.T) {
	for _, newerIsErasing := range []bool{false, true} {
		f := newEvening(t)
		older := f.export()
		f.did(f.History.Erase(t.Context(), admin, f.other.ID))
		if !newerIsErasing {
			f.Clock.Advance(10 * time.Minute)
			f.Check(f.History.Purge(t.Context()))
		}
		newer := f.export()
		f.move()
		f.restore(older)
		f.moveTo(march(25, 23, 40))
		f.play(30, map[string]showing{"fair": {}, "toad": {mapName: "chillout", players: 4}}) // on two days
		f.play(1, map[string]showing{"fair": {}, "toad": {mapName: "chillout"}})
		f.restore(newer)
		f.Check(f.History.Purge(t.Context()))
		same(t, "the player-hours of the server, the totals and the ranking", []float64{
			f.server("toad", stats.Week).Summary.PlayerHours, f.totals(stats.Week).Summary.PlayerHours,
			f.places(stats.Week)[0].PlayerHours + f.places(stats.Week)[1].PlayerHours,
		}, []float64{2, 4, 4})
		same(t, "its maps", f.server("toad", stats.Week).Shares.Maps, []stats.Share{
			{Name: "chillout", PlayerHours: 2.0 / 3, Share: 1.0 / 3}, {PlayerHours: 4.0 / 3, Share: 2.0 / 3},
		})
		same(t, "its games", len(f.games(history.GameQuery{Server: f.id("toad"), Limit: 10}).Games), 1)
		if f.holds("swamp", store.History) || f.holds("pond", store.History) {
			t.Error("the erased history is still stored")
		}
	}
}

func TestAnOptOutAndWhatFollowedAnErasureSurviveAMove(t *testing.T) {
	f, ctx := newEvening(t), t.Context()
	f.did(f.History.TurnOff(ctx, admin, f.other.ID))
	f.did(f.History.Erase(ctx, admin, f.club.ID))
	both := map[string]showing{"fair": {players: 4}, "toad": {players: 4}}
	f.play(6, both)
	f.Check(f.History.Purge(ctx))
	f.moveTo(march(25, 23, 50))
	f.play(15, both)
	text := f.export()
	f.move()
	f.restore(text)
	f.play(15, both)
	f.Check(f.History.Purge(ctx))
	same(t, "the club's player-hours", f.server("fair", stats.Week).Summary.PlayerHours, 2)
	_, err := f.History.Server(ctx, f.id("toad"), stats.Week, 0)
	f.Want(protocol.CodeNotFound, err)
}

func TestASampleOfMoreServersThanOneItemDescribesCountsThemAll(t *testing.T) {
	t.Parallel()
	f, all := newFixture(t, march(25, 10, 0), "PUBLISH_RATE=100000"), map[string]showing{}
	var owner mastertest.Operator
	for n := range 1020 {
		if n%20 == 0 {
			owner = f.Approved(20)
		}
		name := fmt.Sprint("server-", n)
		f.owners[name], all[name] = owner, showing{mapName: name, players: 1}
	}
	f.play(2, all)
	totals := f.totals(stats.Day)
	same(t, "the totals", totals.Summary,
		&stats.Figures{Minutes: 2, Players: 1020, PeakPlayers: 1020, PlayerHours: 34, Servers: 1020})
	var shared float64
	for _, share := range totals.Shares.Maps {
		shared += share.PlayerHours
	}
	same(t, "the maps' player-hours, of which most are in the rest", shared, 34)
}

func TestAnImportMendsAnyDamagedItemOfTheHistory(t *testing.T) {
	f := newEvening(t)
	text := f.export()
	for _, kind := range []store.Kind{store.History, store.HistorySample} {
		items, err := f.Memory.Range(t.Context(), store.Query{Kind: kind})
		f.Check(err)
		if len(items) == 0 {
			t.Fatalf("there is no %s item to damage", kind.Name)
		}
		for _, it := range items {
			f.Check(f.Memory.Commit(t.Context(), it.Replace([]byte("damaged"), it.Expires)))
		}
		summary, err := backup.Full(t.Context(), io.Discard, f.Store, f.Key.ID(), f.Now())
		if err != nil || len(summary.Damaged) != len(items) {
			t.Errorf("an export left out %d of %d damaged %s items (%v)", len(summary.Damaged), len(items), kind.Name, err)
		}
		f.restore(text)
		for _, it := range items {
			mended, err := f.Memory.Get(t.Context(), it.Key)
			f.Check(err)
			if !bytes.Equal(mended[0].Data, it.Data) {
				t.Errorf("%s %s is not as it was exported", kind.Name, it.Sort)
			}
		}
	}
}
