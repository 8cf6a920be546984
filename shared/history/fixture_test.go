package history_test

import (
	"context"
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	job "github.com/opence-serverless/master/functions/history"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

func march(day, hour, minute int) time.Time {
	return time.Date(2027, time.March, day, hour, minute, 0, 0, time.UTC)
}

// showing is what a server shows in the list.
type showing struct {
	name             string // if it is not the server's instance name
	mapName          string
	players          uint8
	waiting, ownGame bool
}

// fixture is a master whose servers go by their instance names.
type fixture struct {
	*mastertest.Master
	club, other mastertest.Operator
	owners      map[string]mastertest.Operator // any other server is the club's
	running     map[string]*runningGame
	job         func(context.Context) error
}

type runningGame struct {
	*gamesim.Game
	shows showing
}

func newFixture(t *testing.T, start time.Time, settings ...string) *fixture {
	f := &fixture{
		Master: mastertest.New(t, append(settings, "PROBE=off", "PUBLISH_MIN_INTERVAL=0s")...),
		owners: map[string]mastertest.Operator{}, running: map[string]*runningGame{},
	}
	f.moveTo(start)
	f.club, f.other = f.Approved(0), f.Approved(0)
	f.Serve(routes.Publish, publish.New)
	f.job = f.Serve(routes.History, job.New).Job
	return f
}

func (f *fixture) moveTo(t time.Time) { f.Clock.Advance(t.Sub(f.Now())) }

func (f *fixture) sample() {
	f.T.Helper()
	f.Check(f.job(f.T.Context()))
	f.Spy.Drain()
}

func (f *fixture) owner(name string) mastertest.Operator {
	if owner, set := f.owners[name]; set {
		return owner
	}
	return f.club
}

func (f *fixture) id(name string) protocol.ServerID {
	return protocol.NewServerID(f.owner(name).Key.Public().ID(), protocol.Instance(name))
}

func (f *fixture) ref(name string) servers.Ref {
	return servers.Ref{Publisher: f.owner(name).ID, ID: f.id(name)}
}

// show makes the given servers publish, and closes the others. One that comes back has a new host key.
func (f *fixture) show(all map[string]showing) {
	f.T.Helper()
	for name, game := range f.running {
		if _, runs := all[name]; !runs {
			_, err := game.Close(f.T.Context())
			f.Check(err)
			delete(f.running, name)
		}
	}
	for name, shows := range all {
		game := f.running[name]
		if game != nil && game.shows == shows && f.renew(name) {
			continue
		}
		if game == nil {
			f.From = netip.MustParseAddr("8.8.4.4")
			if f.owner(name).ID == f.other.ID {
				f.From = netip.MustParseAddr("8.8.8.8")
			}
			game = &runningGame{Game: f.owner(name).Game(protocol.Instance(name))}
			game.Region, f.running[name] = "eu", game
		}
		game.shows = shows
		game.Change(func(l *protocol.Listing) {
			l.Name, l.Map, l.Players, l.Flags = name, shows.mapName, shows.players, protocol.FlagOpen
			if shows.name != "" {
				l.Name = shows.name
			}
			if !shows.waiting {
				l.Flags |= protocol.FlagInProgress
			}
			if !shows.ownGame {
				l.Flags |= protocol.FlagDedicated
			}
		})
		_, err := game.Publish(f.T.Context())
		f.Check(err)
	}
}

// renew stands for a heartbeat that changes nothing, without its four signature operations.
func (f *fixture) renew(name string) (live bool) {
	record, err := store.Load[servers.Server](f.T.Context(), f.Memory, f.ref(name).Key())
	f.Check(err)
	if !record.Value.Live(f.Now()) {
		return false
	}
	record.Value.Updated = f.Now().Unix()
	f.Check(f.Memory.Commit(f.T.Context(), record.Put()))
	return true
}

// play shows the given servers for so many minutes.
func (f *fixture) play(minutes int, all map[string]showing) {
	f.T.Helper()
	for range minutes {
		f.show(all)
		f.sample()
		f.Clock.Advance(time.Minute)
	}
}

func (f *fixture) totals(period stats.Period) stats.Totals {
	f.T.Helper()
	totals, err := f.History.Totals(f.T.Context(), period, 0)
	f.Check(err)
	return totals
}

func (f *fixture) server(name string, period stats.Period) stats.Server {
	f.T.Helper()
	server, err := f.History.Server(f.T.Context(), f.id(name), period, 0)
	f.Check(err)
	return server
}

func (f *fixture) games(q history.GameQuery) stats.Games {
	f.T.Helper()
	games, err := f.History.Games(f.T.Context(), q)
	f.Check(err)
	return games
}

// place is a place in a ranking, by a server's name or a publisher's id.
type place struct {
	Rank int
	Name string
	stats.Score
}

// places returns the ranking of servers, and then that of publishers.
func (f *fixture) places(period stats.Period) (all []place) {
	f.T.Helper()
	rankings, err := f.History.Rankings(f.T.Context(), period, history.MaxLimit)
	f.Check(err)
	for _, s := range rankings.Servers {
		all = append(all, place{s.Rank, s.Server.Name, s.Score})
	}
	for _, p := range rankings.Publishers {
		all = append(all, place{p.Rank, string(p.Publisher.ID), p.Score})
	}
	return all
}

// public returns the totals, the rankings, each ranked server and the games, as JSON.
func (f *fixture) public() string {
	f.T.Helper()
	rankings, err := f.History.Rankings(f.T.Context(), stats.Week, history.MaxLimit)
	f.Check(err)
	answers := []any{f.totals(stats.Week), rankings, f.games(history.GameQuery{Limit: history.MaxLimit})}
	for _, ranked := range rankings.Servers {
		server, err := f.History.Server(f.T.Context(), ranked.Server.ID, stats.Week, 0)
		f.Check(err)
		answers = append(answers, server)
	}
	text, err := json.MarshalIndent(answers, "", " ")
	f.Check(err)
	return string(text)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
