//go:build full

package browser_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/browser"
)

func (s *publicSite) publish(game *gamesim.Game) {
	_, err := game.Publish(s.T.Context())
	s.Check(err)
	s.Probe(true)
}

func (s *publicSite) pageOf(game *gamesim.Game) string {
	return s.url + "/servers/" + string(game.ID())
}

// playAnHour lists a game with so many players, from a time in UTC, in a sample every ten minutes.
func (s *publicSite) playAnHour(game *gamesim.Game, from string, players uint8) {
	start, err := time.Parse(time.DateTime, from)
	s.Check(err)
	s.RunFor(start.Sub(s.Now()))
	game.Change(func(l *protocol.Listing) { l.Players = players })
	for range 6 {
		s.publish(game)
		s.Check(s.History.Sample(s.T.Context(), s.List))
		s.RunFor(10 * time.Minute)
	}
}

// playedHours returns each known cell of the weekday map, as "Sat 19=8.0".
func playedHours(b *browser.Browser) string {
	return browser.Eval[string](b, `[...document.querySelectorAll(".week-map tbody td:not(.unknown)")].map((cell) =>
		cell.parentElement.cells[0].textContent + " " + (cell.cellIndex - 1) + "=" + cell.textContent).join(", ")`)
}

func TestTheWeekdayMapAndTheChartsAreInTheReadersTimeZone(t *testing.T) {
	s := newPublicSite(t)
	game := s.Approved(0).Game("main")
	// Two Saturdays at 20:00 in Berlin, on either side of the end of its summer time.
	s.playAnHour(game, "2025-10-25 18:00:00", 4)
	s.RunFor(4 * time.Hour)
	s.Check(s.History.Sample(t.Context(), s.List)) // which stores that hour, before its samples expire
	s.playAnHour(game, "2025-11-01 19:00:00", 8)
	b := browser.Start(t)
	zones := map[string][2]string{
		"Europe/Berlin":       {"Sat 20=6.0", "20:00"},
		"America/Los_Angeles": {"Sat 11=4.0, Sat 12=8.0", "12:00"},
		"Asia/Kolkata":        {"Sat 23=4.0, Sun 0=6.0, Sun 1=8.0", "00:30"},
		"Pacific/Honolulu":    {"Sat 8=4.0, Sat 9=8.0", "09:00"},
	}
	for _, zone := range slices.Sorted(maps.Keys(zones)) { // in order, because the steps below read the last zone's page
		want := zones[zone]
		b.InTimeZone(zone)
		b.Open(s.url + "/stats?period=day")
		if got := playedHours(b); got != want[0] || !strings.Contains(b.Text(".week-map .axis-title"), "your time zone") {
			t.Errorf("%s: the map has %q, want %q", zone, got, want[0])
		}
		browser.Run(b, "reading the chart by keyboard",
			chromedp.Steps(chromedp.Focus(chromedp.CSS(".chart .plot")), chromedp.KeyEvent(kb.ArrowLeft)))
		if got := b.Text(".chart .readout"); !strings.HasSuffix(got, want[1]+"\nAverage 8.0 · Peak 8") {
			t.Errorf("%s: the chart says %q, want %s", zone, got, want[1])
		}
		if got := b.Count(".chart:not(.short) .x-axis text"); got < 3 {
			t.Errorf("%s: the axis has %d labels", zone, got)
		}
	}

	browser.Eval[bool](b, `document.activeElement.blur(), true`)
	corner := browser.Eval[[2]float64](b, `(plot => {
		plot.scrollIntoView({block: "center", behavior: "instant"});
		const box = plot.getBoundingClientRect();
		return [box.left + 5, box.top + 5];
	})(document.querySelector(".chart .plot"))`)
	browser.Run(b, "hovering over the chart", chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, corner[0], corner[1]))
	awaitText(t, b, ".chart .readout", "Unknown")

	b.Press(".week-map td.shade-5")
	awaitText(t, b, ".week-map .readout", "8.0 players on average")
	b.Press(".chart .plot")
	awaitText(t, b, ".chart .readout", "Unknown")

	b.WithoutScripts()
	b.Open(s.url + "/stats")
	if got := playedHours(b); got != "Sat 18=4.0, Sat 19=8.0" || !strings.HasSuffix(b.Text(".week-map .axis-title"), "in UTC") {
		t.Errorf("without scripts, the map has %q, %q", got, b.Text(".week-map .axis-title"))
	}
	b.Press(".chart summary")
	awaitText(t, b, ".chart table", "Sat 1 Nov, 19:00\t8.0\t8")
}

func TestAnOpenPageFollowsItsServerThroughARestartAndAStop(t *testing.T) {
	s := newPublicSite(t)
	o := s.Approved(0)
	game := o.Game("main")
	s.playAnHour(game, "2025-10-19 19:00:00", 8)
	s.publish(game)
	b := browser.Start(t)
	b.WithLatency(100 * time.Millisecond)
	b.Open(s.url)
	b.Click(".games .name a")
	// A refresh leaves alone what has the keyboard's focus, but not if that is an old link.
	browser.Run(b, "tabbing to Join", chromedp.Steps(chromedp.Focus(chromedp.CSS(".hero p a")), chromedp.KeyEvent(kb.Tab)))

	s.RunFor(30 * time.Second)
	game = o.Game("main")
	s.publish(game)
	listing, err := protocol.ParseListing(game.Next().Listing)
	s.Check(err)
	returnToTab(b)
	awaitText(t, b, ".join-link code", listing.JoinLink())
	browser.Eval[bool](b, `Boolean(navigator.clipboard.writeText = async (text) => { window.copied = text })`)
	b.Press(".join-link button")
	if got := browser.Eval[string](b, "window.copied"); got != listing.JoinLink() {
		t.Errorf("the button copied %q", got)
	}

	_, err = game.Close(t.Context())
	s.Check(err)
	returnToTab(b)
	awaitText(t, b, ".hero", "Offline")
	if b.Count(`a[href^="halo:"], .join-link`) > 0 {
		t.Error("the stopped server can still be joined")
	}
}

func TestAnOpenPageOfAPlayersGameGoesWhenTheGameEnds(t *testing.T) {
	s := newPublicSite(t)
	game := s.Approved(0).Game("main")
	game.Change(func(l *protocol.Listing) { l.Flags &^= protocol.FlagDedicated })
	s.publish(game)
	b := browser.Start(t)
	b.Open(s.pageOf(game))
	_, err := game.Close(t.Context())
	s.Check(err)
	status := b.Load("refreshing", chromedp.Evaluate[chromedp.Void](`void document.dispatchEvent(new Event("visibilitychange"))`))
	if status != http.StatusNotFound || !strings.Contains(b.Text("main"), "not listed now") {
		t.Errorf("got %d, %q", status, b.Text("main"))
	}
	if errors := b.ConsoleErrors(); len(errors) != 1 || !strings.Contains(errors[0], "404") {
		t.Errorf("the console has %q, want only the refresh's 404", errors)
	}
}

func TestAnotherSiteCanShowTheBadgeAndTheSmallListButNoOtherPage(t *testing.T) {
	s := newPublicSite(t)
	s.add("Gulch Club", 12)
	game := s.Approved(0).Game("main")
	s.publish(game)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
			<body style="margin:0"><p><img src="%s/badge.svg"> <img src="%s/servers/0123456789abcdef/badge.svg"></p>
			<iframe src="%s" width="350" height="420"></iframe>`, s.pageOf(game), s.url, s.url+r.URL.Path)
	}))
	defer other.Close()
	b := browser.Start(t)
	b.Open(other.URL + "/embed")
	if widths := browser.Eval[[]int](b, "[...document.images].map((i) => i.naturalWidth)"); slices.Min(widths) < 100 {
		t.Errorf("the badges are %v px wide", widths)
	}
	b.CheckLayout("other-site")
	if errors := b.ConsoleErrors(); len(errors) > 0 {
		t.Errorf("framing the list: %v", errors)
	}
	b.Open(other.URL + "/stats")
	blackbox.Eventually(t, "the browser refuses the frame", func() bool {
		return strings.Contains(strings.Join(b.ConsoleErrors(), ""), "frame-ancestors")
	})
}

func TestEveryPageOfTheHistoryFitsEveryScreen(t *testing.T) {
	s := newPublicSite(t)
	b := browser.Start(t)
	b.WithLatency(100 * time.Millisecond)
	check := func(name, url string) {
		if status := b.Open(url); status != http.StatusOK {
			t.Errorf("%s: got %d", url, status)
		}
		b.CheckLayout(name)
	}
	for name, path := range map[string]string{
		"stats": "/stats", "rankings": "/stats/rankings", "games": "/games", "embed": "/embed",
	} {
		check(name+"-empty", s.url+path)
	}

	operators := s.SimulateHistory(12, 45*24*time.Hour)
	for i, name := range []string{"Gulch Club", strings.Repeat("W", protocol.MaxName), "Night Owls"} {
		_, err := s.Registry.Rename(t.Context(), mastertest.Admin, operators[4*i].ID, name)
		s.Check(err)
	}
	running, widest, fresh := operators[0].Game("sim-0"), operators[4].Game("sim-4"), operators[0].Game("new")
	running.Vary(1)
	widest.Change(func(l *protocol.Listing) {
		w := strings.Repeat("W", protocol.MaxName)
		l.Name, l.Map, l.Gametype, l.Kind, l.Players, l.MaxPlayers = w, w, w[:protocol.MaxGametype], 0x82, 128, 128
		l.Flags |= protocol.FlagPassword | protocol.FlagInProgress
	})
	for range 2 {
		s.RunFor(time.Minute)
		s.publish(running)
		s.publish(widest)
		s.Check(s.History.Sample(t.Context(), s.List))
		widest.Change(func(l *protocol.Listing) { l.Flags &^= protocol.FlagInProgress })
	}
	s.publish(fresh)
	played, err := s.History.Games(t.Context(), history.GameQuery{Server: running.ID(), Limit: 1})
	s.Check(err)
	for name, url := range map[string]string{
		"server": s.pageOf(running), "server-widest": s.pageOf(widest) + "?period=day", "server-new": s.pageOf(fresh),
		"server-stopped": s.pageOf(operators[1].Game("sim-1")) + "?period=month",
		"stats":          s.url + "/stats", "stats-year": s.url + "/stats?period=year", "rankings": s.url + "/stats/rankings",
		"games": s.url + "/games", "game": s.url + "/games/" + string(played.Games[0].ID), "embed": s.url + "/embed",
		"publisher-history": s.url + "/publishers/" + string(operators[0].ID),
	} {
		check(name, url)
	}
	b.Open(s.pageOf(running))
	b.Press(".share summary")
	b.Press(".chart summary")
	browser.Run(b, "reading the chart by keyboard",
		chromedp.Steps(chromedp.Focus(chromedp.CSS(".chart .plot")), chromedp.KeyEvent(kb.ArrowLeft)))
	b.CheckLayout("server-opened")
}
