//go:build full

package history_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
	_ "time/tzdata" // for Berlin, wherever the test runs

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

// The week runs from Thursday 25 March 2027 to 22:30 on Wednesday 31, in UTC. Berlin's summer time begins on Sunday.
var weekStart = march(25, 0, 0)

func within(t, from, until time.Time) bool { return !t.Before(from) && t.Before(until) }

// script returns what each server shows at a minute. One that is down is left out.
func script(t time.Time, berlin *time.Location) map[string]showing {
	all := map[string]showing{}

	// Gulch has 8 players from 20:00 to 21:00 on Berlin's clock, changes its map at 20:20, and restarts on Friday.
	gulch := showing{mapName: "bloodgulch"}
	if local := t.In(berlin); local.Hour() == 20 {
		gulch.players = 8
		if local.Minute() >= 20 {
			gulch.mapName = "sidewinder"
		}
	}
	if !within(t, march(26, 3, 0), march(26, 3, 30)) {
		all["gulch"] = gulch
	}

	// Night has 3 players from 23:50 to 00:10, across two days and two blocks.
	night := showing{mapName: "wizard"}
	if later := t.Add(10 * time.Minute); later.Hour() == 0 && later.Minute() < 20 {
		night.players = 3
	}
	all["night"] = night

	// Late comes on Tuesday at 10:45, and always has 1 player waiting for a game.
	if !t.Before(march(30, 10, 45)) {
		all["late"] = showing{mapName: "wizard", players: 1, waiting: true}
	}
	// Home is a player's own game, on Saturday.
	if within(t, march(27, 19, 30), march(27, 21, 30)) {
		all["home"] = showing{mapName: "chillout", players: 4, ownGame: true}
	}
	return all
}

// truth is what the script showed at each minute that the master could see.
type truth map[int64]map[string]showing

// recount works out a span's figures, minute by minute. With a name, they are one server's.
func (all truth) recount(name string, from, until int64) *stats.Figures {
	if name == "late" {
		from = max(from, march(30, 10, 45).Unix())
	}
	var minutes, servers, players, peak int
	for minute := max(from, weekStart.Unix()); minute < until; minute += 60 {
		listed, known := all[minute]
		if !known {
			continue
		}
		atOnce := 0
		for server, shows := range listed {
			if name == "" || name == server {
				servers++
				atOnce += int(shows.players)
			}
		}
		minutes, players, peak = minutes+1, players+atOnce, max(peak, atOnce)
	}
	if minutes == 0 {
		return nil
	}
	return &stats.Figures{Minutes: minutes, Players: float64(players) / float64(minutes), PeakPlayers: peak,
		PlayerHours: float64(players) / 60, Servers: float64(servers) / float64(minutes)}
}

// The master is down on Monday from 18:30 to 21:00, in the middle of Gulch's game.
var outageStart, outageEnd, weekEnd = march(29, 18, 30), march(29, 21, 0), march(31, 22, 30)

// The week's sums, by arithmetic on the script. All but known are player-minutes.
const (
	known       = 6*1440 + 22*60 + 30 - 151 // the minute in which the outage ends is unknown too
	bloodGulch  = 8 * 7 * 20
	sidewinder  = 8 * (6*40 + 10) // Monday's was cut short
	nightWizard = 3 * (10 + 6*20) // the week begins in the middle of a game
	lateMinutes = 13*60 + 15 + 22*60 + 30
	chillOut    = 4 * 120
	gulchAll    = bloodGulch + sidewinder
	everything  = gulchAll + nightWizard + lateMinutes + chillOut
)

func TestEveryFigureOfAScriptedWeekEqualsOneWorkedOutApart(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, weekStart)
	f.owners["night"], f.owners["home"] = f.other, f.other
	twin, seen := f.Twin("PROBE=off"), truth{}
	for now := weekStart; now.Before(weekEnd); now = now.Add(time.Minute) {
		f.moveTo(now.Add(20 * time.Second))
		switch {
		case within(now, outageStart, outageEnd):
			continue
		case now.Equal(outageEnd): // no server has published yet, so the list is empty
			f.sample()
			continue
		}
		seen[now.Unix()] = script(now, berlin)
		f.show(seen[now.Unix()])
		if now.Minute()%30 == 2 { // the job runs three times, first in another process, also when it stores a block
			f.Check(twin.History.Sample(t.Context(), twin.List))
			f.sample()
			f.Check(f.History.PurgeSamples(t.Context()))
		}
		f.sample()
	}
	f.moveTo(weekEnd)
	checkSeries(f, seen)
	checkShares(f)
	checkRankings(f)
	checkWeekdays(f, berlin)
	checkGames(f, berlin)
	same(t, "the log", f.Logged.String(), "")
}

func checkSeries(f *fixture, seen truth) {
	for _, c := range []struct {
		period stats.Period
		points int
		from   time.Time
	}{
		{stats.Day, 24, march(30, 23, 0)}, {stats.Week, 6*24 + 23, weekStart}, {stats.Month, 30, march(2, 0, 0)},
		{stats.Year, 365, time.Date(2026, time.April, 1, 0, 0, 0, 0, time.UTC)},
	} {
		for _, name := range []string{"", "gulch", "night", "late"} {
			got := f.totals(c.period).Series
			if name != "" {
				got = f.server(name, c.period).Series
			}
			want := make([]stats.Point, c.points)
			for i := range want {
				start := c.from.Unix() + int64(i)*int64(got.Step)
				want[i] = stats.Point{Time: start, Seen: seen.recount(name, start, start+int64(got.Step))}
			}
			same(f.T, fmt.Sprintf("the %s of %q", c.period, name), got.Points, want)
			same(f.T, fmt.Sprintf("the whole %s of %q", c.period, name), got.Summary,
				seen.recount(name, c.from.Unix(), weekEnd.Unix()))
		}
	}
	same(f.T, "the record", f.totals(stats.Day).Record, &stats.Record{Players: 12, Hour: march(27, 19, 0).Unix()})
	gulch := f.server("gulch", stats.Week)
	same(f.T, "Gulch's uptime", *gulch.Uptime, (known-30.0)/known)
	same(f.T, "Gulch's times", []int64{gulch.Server.FirstSeen, gulch.Server.LastSeen},
		[]int64{weekStart.Unix(), march(31, 22, 29).Unix()})
}

func checkShares(f *fixture) {
	share := func(name string, minutes, of float64) stats.Share {
		return stats.Share{Name: name, PlayerHours: minutes / 60, Share: minutes / of}
	}
	same(f.T, "the shares", f.totals(stats.Week).Shares, stats.Shares{
		From: weekStart.Unix(),
		Maps: []stats.Share{share("wizard", nightWizard+lateMinutes, everything), share("sidewinder", sidewinder, everything),
			share("bloodgulch", bloodGulch, everything), share("chillout", chillOut, everything)},
		GameTypes:       []stats.Share{share("ctf", everything, everything)},
		Regions:         []stats.Share{share("eu", everything, everything)},
		NetworkVersions: []stats.Share{share("39", everything, everything)},
	})
	same(f.T, "Gulch's maps", f.server("gulch", stats.Week).Shares.Maps,
		[]stats.Share{share("sidewinder", sidewinder, gulchAll), share("bloodgulch", bloodGulch, gulchAll)})
}

func checkRankings(f *fixture) {
	club, other := string(f.club.ID), string(f.other.ID)
	clubScore := stats.Score{
		PlayerHours: (gulchAll + lateMinutes) / 60.0, Uptime: (known - 30.0 + lateMinutes) / (known + lateMinutes),
	}
	same(f.T, "the week's ranking", f.places(stats.Week), []place{
		{1, "gulch", stats.Score{PlayerHours: gulchAll / 60.0, Uptime: (known - 30.0) / known}},
		{2, "late", stats.Score{PlayerHours: lateMinutes / 60.0, Uptime: 1, Provisional: true}},
		{3, "night", stats.Score{PlayerHours: nightWizard / 60.0, Uptime: 1}},
		{1, club, clubScore}, {2, other, stats.Score{PlayerHours: nightWizard / 60.0, Uptime: 1}},
	})
	same(f.T, "the day's ranking", f.places(stats.Day), []place{
		{1, "late", stats.Score{PlayerHours: 23.5, Uptime: 1}}, {2, "gulch", stats.Score{PlayerHours: 8, Uptime: 1}},
		{3, "night", stats.Score{PlayerHours: 1, Uptime: 1}},
		{1, club, stats.Score{PlayerHours: 31.5, Uptime: 1}}, {2, other, stats.Score{PlayerHours: 1, Uptime: 1}},
	})
	publisher, err := f.History.Publisher(f.T.Context(), f.club.ID, stats.Month)
	f.Check(err)
	clubScore.Provisional = true // a week is under half of a month
	same(f.T, "the club's month", publisher.Score, clubScore)
	_, err = f.History.Server(f.T.Context(), f.id("home"), stats.Week, 0)
	f.Want(protocol.CodeNotFound, err)
}

// Gulch's hour is 20:00 in Berlin on every day, though in UTC it moves from 19:00 to 18:00.
func checkWeekdays(f *fixture, berlin *time.Location) {
	month, err := f.History.Totals(f.T.Context(), stats.Month, stats.Hourly)
	f.Check(err)
	var evenings [7]float64
	byWeekday := stats.ByWeekday(month.Points, berlin)
	for weekday, hours := range byWeekday {
		evenings[weekday] = *hours[20]
	}
	same(f.T, "Berlin's evenings, from Sunday", evenings, [7]float64{8, 8, 9, 9, 8, 8, 10})
	if byWeekday[time.Sunday][2] != nil || byWeekday[time.Monday][21] != nil {
		f.T.Error("the hour that summer time skips, and the outage, must be unknown")
	}
}

func checkGames(f *fixture, berlin *time.Location) {
	type played struct {
		Map         string
		Start, End  int64
		Players     float64
		Interrupted bool
	}
	want := map[int64]played{}
	add := func(name string, start time.Time, minutes int64, players float64) {
		end := start.Unix() + 60*minutes
		want[end] = played{name, start.Unix(), end, players, end == outageStart.Unix()}
	}
	add("wizard", weekStart, 10, 3)
	for day := 25; day <= 31; day++ {
		evening := time.Date(2027, time.March, day, 20, 0, 0, 0, berlin)
		add("bloodgulch", evening, 20, 8)
		add("sidewinder", evening.Add(20*time.Minute), cmp.Or(map[int]int64{29: 10}[day], 40), 8)
		if day < 31 {
			add("wizard", march(day, 23, 50), 20, 3)
		}
	}
	var got []played
	all := f.games(history.GameQuery{Limit: 100}).Games
	for _, g := range all {
		got = append(got, played{g.Map, g.Start, g.End, g.Players, g.Interrupted})
		byID, err := f.History.Game(f.T.Context(), g.ID)
		f.Check(err)
		same(f.T, "a game by its id", byID, g)
	}
	newestFirst := slices.SortedFunc(maps.Values(want), func(a, b played) int { return cmp.Compare(b.End, a.End) })
	same(f.T, "the games", got, newestFirst)
	same(f.T, "the last 4 games", f.games(history.GameQuery{Limit: 4}).Games, all[:4])

	var paged []stats.Game
	for q := (history.GameQuery{Server: f.id("gulch"), Limit: 3, Before: weekEnd.Unix()}); q.Before != 0; {
		page := f.games(q)
		paged, q.Before = append(paged, page.Games...), page.Next
	}
	same(f.T, "how many games Gulch had", len(paged), 14)
	same(f.T, "the club's games", f.games(history.GameQuery{Publisher: f.club.ID, Limit: 100}).Games, paged)
}
