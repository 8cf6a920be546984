//go:build full

package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/browser"
)

// publicSite is a master's public pages on loopback, under a base path. Its
// clock stands still, so no game expires however slow the browser is.
type publicSite struct {
	*mastertest.Master
	url   string
	games int
}

func newPublicSite(t *testing.T, settings ...string) *publicSite {
	m := mastertest.New(t, append([]string{"PUBLIC_URL=https://master.example.org/halo", "LIST_RATE=100000",
		"PUBLISH_RATE=100000"}, settings...)...)
	m.Serve(routes.Publish, publish.New)
	m.Serve(routes.Pages, pages.New)
	server := httptest.NewServer(m.Router)
	t.Cleanup(server.Close)
	return &publicSite{Master: m, url: server.URL + "/halo"}
}

// add lists more of the simulated fleet, for a new publisher.
func (s *publicSite) add(name string, games int, edits ...func(*protocol.Listing)) protocol.PublisherID {
	o := s.Approved(games)
	_, err := s.Registry.Rename(s.T.Context(), mastertest.Admin, o.ID, name)
	s.Check(err)
	for range games {
		game := o.Game(protocol.Instance(fmt.Sprint("sim-", s.games)))
		game.Vary(s.games)
		for _, edit := range edits {
			game.Change(edit)
		}
		s.games++
		_, err := game.Publish(s.T.Context())
		s.Check(err)
	}
	s.Probe(true)
	return o.ID
}

func awaitGames(t *testing.T, b *browser.Browser, want ...string) {
	t.Helper()
	blackbox.Eventually(t, fmt.Sprintf("the list shows %q", want), func() bool {
		return slices.Equal(want, browser.Eval[[]string](b,
			`[...document.querySelectorAll(".games .name")].map((cell) => cell.firstChild.textContent)`))
	})
}

func awaitText(t *testing.T, b *browser.Browser, selector, want string) {
	t.Helper()
	blackbox.Eventually(t, selector+" says "+want, func() bool { return strings.Contains(b.Text(selector), want) })
}

// returnToTab makes the page refresh now, as it does when its tab is shown again.
func returnToTab(b *browser.Browser) {
	browser.Eval[bool](b, `document.dispatchEvent(new Event("visibilitychange"))`)
}

func TestSearchingTheListAsYouType(t *testing.T) {
	s := newPublicSite(t)
	s.add("Gulch Club", 12)
	b := browser.Start(t)
	b.Open(s.url)

	b.Type("[name=q]", "blood gulch")
	awaitGames(t, b, "Hang 'Em High", "Blood Gulch 24/7")
	b.Press("[value=players]")
	awaitGames(t, b, "Hang 'Em High")
	if want := s.url + "?q=blood+gulch&show=players"; b.URL() != want {
		t.Errorf("the address is %s, want %s", b.URL(), want)
	}
	awaitText(t, b, "#matches", "1 of 12 servers")

	if status := b.Click(".games .publisher a"); status != http.StatusOK || b.Text("h1") != "Gulch Club" {
		t.Errorf("the publisher's page: %d, %q", status, b.Text("h1"))
	}
}

func TestSearchingAndSortingWithoutJavaScript(t *testing.T) {
	s := newPublicSite(t)
	s.add("Gulch Club", 12)
	b := browser.Start(t)
	b.WithoutScripts()
	b.Open(s.url)

	b.Type("[name=q]", "blood gulch")
	b.Click("#finder button")
	awaitGames(t, b, "Hang 'Em High", "Blood Gulch 24/7")
	b.Click(".games thead a")
	awaitGames(t, b, "Blood Gulch 24/7", "Hang 'Em High")
	dead := browser.Eval[int](b, `[...document.querySelectorAll("[type=button]")].filter((b) => b.offsetWidth).length`)
	if dead > 0 {
		t.Errorf("%d buttons show that need the script", dead)
	}
}

func TestARefreshLeavesTypingAndFocusAlone(t *testing.T) {
	s := newPublicSite(t)
	b := browser.Start(t)
	b.Open(s.url)
	s.add("Gulch Club", 1)
	awaitGames(t, b, "Blood Gulch 24/7") // by the page's own timer

	b.Type("[name=q]", "club"+kb.ArrowLeft)
	awaitText(t, b, "#matches", "1 of 1 server")
	s.add("Sniper Club", 1)
	returnToTab(b)
	awaitGames(t, b, "Snipers' Rest", "Blood Gulch 24/7")
	got := browser.Eval[string](b, `document.activeElement.value + " at " + document.activeElement.selectionStart`)
	if got != "club at 3" {
		t.Errorf("the search box has %q", got)
	}

	browser.Run(b, "tabbing into the list",
		chromedp.Steps(chromedp.Focus(chromedp.CSS("#pause")), chromedp.KeyEvent(kb.Tab)))
	s.add("Friday Club", 1)
	returnToTab(b)
	awaitText(t, b, "#refresh-note", "Not updating")
	if !browser.Eval[bool](b, `document.activeElement.matches(".games a")`) || b.Count(".games .name") != 2 {
		t.Error("the list changed under the keyboard")
	}
	b.Press("h1")
	returnToTab(b)
	awaitGames(t, b, "Friday Night CTF", "Snipers' Rest", "Blood Gulch 24/7")
}

func TestARefusedRefreshKeepsTheListAndSaysSo(t *testing.T) {
	s := newPublicSite(t, "LIST_RATE=1")
	s.add("Gulch Club", 1)
	b := browser.Start(t)
	b.Open(s.url)
	returnToTab(b)
	awaitText(t, b, "#refresh-note", "Could not update")
	awaitGames(t, b, "Blood Gulch 24/7")
	b.Press("#pause")
	blackbox.Eventually(t, "the console has the refusal", func() bool {
		return strings.Contains(strings.Join(b.ConsoleErrors(), ""), "429")
	})
}

func TestEveryPublicPageFitsEveryScreen(t *testing.T) {
	s := newPublicSite(t, "OPERATOR=The Gulch Club", "CONTACT=admins@example.org", "DISCORD_GUILD=123456789012345678",
		"DISCORD_INVITE=https://example.org/invite", "DISCORD_CLIENT_ID=123456789012345678")
	b := browser.Start(t)
	check := func(name, path string, want int) {
		if status := b.Open(s.url + path); status != want {
			t.Errorf("%s: got %d, want %d", path, status, want)
		}
		b.CheckLayout(name)
	}
	check("list-empty", "/", http.StatusOK)
	widest := strings.Repeat("W", protocol.MaxName)
	wide := s.add(widest, 2, func(l *protocol.Listing) {
		l.Name, l.Map, l.Gametype, l.Kind = widest, widest, widest[:protocol.MaxGametype], 0x82
		l.Players, l.MaxPlayers, l.NetworkVersion, l.Flags = 128, 128, 65535, protocol.FlagPassword
	})
	club := s.add("Gulch Club", 6)
	check("list-widest", "/", http.StatusOK)
	check("publisher-widest", "/publishers/"+string(wide), http.StatusOK)
	_, err := s.Registry.Suspend(t.Context(), mastertest.Admin, wide, "", 0)
	s.Check(err)
	s.add("Night Owls", protocol.MaxListEntries-6)

	check("list-512", "/?sort=name", http.StatusOK)
	check("list-last-page", "/?page=11", http.StatusOK)
	check("list-no-match", "/?q=nothing", http.StatusOK)
	check("publisher", "/publishers/"+string(club), http.StatusOK)
	check("publisher-suspended", "/publishers/"+string(wide), http.StatusOK)
	check("apply", "/apply", http.StatusOK)
	check("privacy", "/privacy", http.StatusOK)
	check("terms", "/terms", http.StatusOK)
	check("not-found", "/nothing", http.StatusNotFound)
}
