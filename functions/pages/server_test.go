package pages_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
)

const joinLinks = `a[href^="halo:"]`

func pathOf(game *gamesim.Game) string { return "/servers/" + string(game.ID()) }

// start lists a game that has three players in a match.
func (f fixture) start(o mastertest.Operator, edits ...func(*protocol.Listing)) *gamesim.Game {
	f.T.Helper()
	game := o.Game("main")
	game.Region = "eu"
	game.Change(func(l *protocol.Listing) { l.Name, l.Players, l.Flags = "Alpha", 3, l.Flags|protocol.FlagInProgress })
	for _, edit := range edits {
		game.Change(edit)
	}
	f.heartbeat(game)
	return game
}

func (f fixture) heartbeat(game *gamesim.Game) {
	f.T.Helper()
	_, err := game.Publish(f.T.Context())
	f.Check(err)
	f.Probe(true)
}

// play lets minutes pass, in which the games publish and the master samples its list.
func (f fixture) play(minutes int, games ...*gamesim.Game) {
	f.T.Helper()
	for range minutes {
		for _, game := range games {
			f.heartbeat(game)
		}
		f.Check(f.History.Sample(f.T.Context(), f.List))
		f.RunFor(time.Minute)
	}
}

func (f fixture) stop(game *gamesim.Game) {
	f.T.Helper()
	_, err := game.Close(f.T.Context())
	f.Check(err)
}

func (f fixture) preview(path string) string {
	f.T.Helper()
	page := f.page(path)
	return page.Find(`[property="og:title"]`).AttrOr("content", "") + ": " +
		page.Find(`[property="og:description"]`).AttrOr("content", "")
}

func TestJoinIsTheRunningGamesLinkAndNeverAnOlderOne(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	game := f.start(o)
	places := []string{"/", "/publishers/" + string(o.ID), "/embed", pathOf(game)}
	wantLink := func(game *gamesim.Game) string {
		t.Helper()
		listing, err := protocol.ParseListing(game.Next().Listing)
		f.Check(err)
		for _, path := range places {
			if got := f.page(path).Find(joinLinks).AttrOr("href", "none"); got != listing.JoinLink() {
				t.Errorf("%s: Join is %s, want %s", path, got, listing.JoinLink())
			}
		}
		f.wantElements(pathOf(game), `.copy code:contains("`+listing.JoinLink()+`") + [data-copy]`)
		return listing.JoinLink()
	}
	wantNone := func() {
		t.Helper()
		for _, path := range places {
			if strings.Contains(f.page(path).HTML, "halo:") {
				t.Errorf("%s has a link to join", path)
			}
		}
	}
	first := wantLink(game)
	f.play(2, game)
	restarted := f.start(o)
	if wantLink(restarted) == first {
		t.Error("the restarted game has the same link")
	}

	f.RunFor(30 * time.Second)
	restarted.Change(func(l *protocol.Listing) { l.Flags |= protocol.FlagPassword })
	f.heartbeat(restarted)
	wantNone()
	f.wantText(pathOf(game), "has a password")

	f.RunFor(30 * time.Second)
	again := f.start(o)
	wantLink(again)
	f.stop(again)
	wantNone()
}

func TestAServersPageShowsTheGameNowAndStaysWhenItStops(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	_, err := f.Registry.Rename(t.Context(), mastertest.Admin, o.ID, "Night Owls")
	f.Check(err)
	game := f.start(o)
	path := pathOf(game)
	if got := f.page("/").Href(".name a"); !strings.HasSuffix(got, path) {
		t.Errorf("the list links to %s", got)
	}
	f.wantText(path, "Alpha CTF on Blood Gulch Run by Night Owls", "In game 3 /16", "no history yet")
	if got, want := f.preview(path), "Alpha: 3/16 players · CTF on Blood Gulch · In game · EU · Run by Night Owls"; got != want {
		t.Errorf("the preview is %q, want %q", got, want)
	}

	f.play(30, game)
	lastSeen := f.Now().Add(-time.Minute).UTC()
	f.stop(game)
	f.play(10)
	f.wantText(path, "Offline", "Last seen 11 min ago", "Uptime Provisional 75%", "Peak players 3", "Player-hours 1.5",
		"Favourite maps Blood Gulch 100%", "CTF on Blood Gulch 3 30 min", "!Simulated")
	if got := f.preview(path); !strings.Contains(got, "Offline · Last seen "+lastSeen.Format("2 January 2006, 15:04")) {
		t.Errorf("the preview is %q", got)
	}
	f.wantText("/stats", "Peak players 3", "Player-hours 1.5", "Capture the Flag 100%", "EU 100%", "v39 100%", "!Simulated")
	f.wantText("/stats/rankings", "1 Alpha Provisional Night Owls eu 1.5 75%", "1 Night Owls Provisional 1 server 1.5 75%")
	f.wantText("/publishers/"+string(o.ID), "Player-hours in 24 hours", "75% uptime", "CTF on Blood Gulch Alpha 3 30 min")

	played, err := f.History.Games(t.Context(), history.GameQuery{Limit: 1})
	f.Check(err)
	id := string(played.Games[0].ID)
	record := f.page("/games").Click(".past-games th a").Want(http.StatusOK, "Minutes 30", "the host's own",
		"accurate to a minute", "opence-master verify game-"+id+".json "+f.Key.String())
	if got := record.Find("a[download]").AttrOr("href", ""); got != "/v1/games/"+id {
		t.Errorf("the record is at %s", got)
	}
}

func TestAPublishersDayThatTheMasterMissedIsUnknownAndNotZero(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	game := f.start(o, func(l *protocol.Listing) { l.Players = 3 })
	f.play(30, game)
	f.stop(game)
	f.Clock.Advance(30 * time.Hour)
	f.wantText("/publishers/"+string(o.ID), "Player-hours in 24 hours Unknown")
	f.play(5)
	f.wantText("/publishers/"+string(o.ID), "Player-hours in 24 hours 0.0")
}

func TestAServerWithNoHistorySaysWhy(t *testing.T) {
	f := newFixture(t)
	atHome := f.start(f.Approved(0), func(l *protocol.Listing) { l.Flags &^= protocol.FlagDedicated })
	private := f.Approved(0)
	optedOut := f.start(private, func(l *protocol.Listing) { l.Name = "Bravo" })
	f.play(2, atHome, optedOut)
	f.wantText(pathOf(optedOut), "Uptime")
	_, err := f.History.TurnOff(t.Context(), mastertest.Admin, private.ID)
	f.Check(err)

	f.wantText(pathOf(optedOut), "turned history off", "!Uptime")
	f.wantText("/publishers/"+string(private.ID), "turned its history off")
	f.wantText(pathOf(atHome), "a player hosts leaves no history", "!Uptime")
	f.wantElements(pathOf(atHome), `[name=robots][content=noindex]`, `[property="og:title"]`, joinLinks)
	f.stop(atHome)
	f.open(pathOf(atHome)).Want(http.StatusNotFound).Lacks("Alpha")
}

func TestAHideShowsInTheNextRequestForEveryKeptPage(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	game := f.start(o)
	f.play(2, game)
	game.Change(func(l *protocol.Listing) { l.Map = "wizard" }) // which ends a game
	f.play(2, game)
	paths := []string{"/", "/embed", "/publishers/" + string(o.ID), pathOf(game), pathOf(game) + "/badge.svg",
		"/stats", "/stats/rankings", "/games", f.page("/games").Find(".past-games th a").AttrOr("href", "/none")}
	check := func(shown bool) {
		t.Helper()
		for _, path := range paths {
			if strings.Contains(f.get(path).Body.String(), "Alpha") != shown {
				t.Errorf("%s: want the name shown: %t", path, shown)
			}
		}
	}
	check(true)
	_, err := f.Servers.Hide(t.Context(), mastertest.Admin, f.Ref(game.ID()), "", 0)
	f.Check(err)
	check(false)
}
