package pages_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

type fixture struct{ *mastertest.Master }

func newFixture(t testing.TB, settings ...string) fixture {
	m := mastertest.New(t, append([]string{"LIST_RATE=100000000", "PUBLISH_RATE=100000"}, settings...)...)
	m.Serve(routes.Publish, publish.New)
	m.Serve(routes.Pages, pages.New)
	return fixture{m}
}

func (f fixture) do(method, path string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "https://master.test"+path, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.Router.ServeHTTP(w, r)
	return w
}

func (f fixture) get(path string, headers ...string) *httptest.ResponseRecorder {
	return f.do(http.MethodGet, path, headers...)
}

// open gets a page in a browser.
func (f fixture) open(path string) htmltest.Page {
	f.T.Helper()
	b := htmltest.NewBrowser(f.T, htmltest.Transport(func(r *http.Request) (*http.Response, error) {
		return f.get(r.URL.RequestURI()).Result(), nil
	}))
	b.BaseURL, b.Log = "https://master.test", f.Logged
	return b.Open(path)
}

// page gets a page that must be there.
func (f fixture) page(path string) htmltest.Page {
	f.T.Helper()
	return f.open(path).Want(http.StatusOK)
}

// wantText checks that a page has each phrase, or for one that begins with "!", lacks it.
func (f fixture) wantText(path string, phrases ...string) {
	f.T.Helper()
	text := f.page(path).Text()
	for _, phrase := range phrases {
		if plain, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, plain) == absent {
			f.T.Errorf("%s: want %q in: %s", path, phrase, text)
		}
	}
}

// publish publishes a game, which a Probe then lists.
func (f fixture) publish(o mastertest.Operator, instance, region string, edit func(*protocol.Listing)) {
	f.T.Helper()
	game := o.Game(protocol.Instance(instance))
	game.Region = region
	game.Change(edit)
	_, err := game.Publish(f.T.Context())
	f.Check(err)
}

// everyPage lists one game, and returns the path of each public page.
func (f fixture) everyPage() []string {
	o := f.Approved(0)
	f.publish(o, "main", "eu", func(*protocol.Listing) {})
	f.Probe(true)
	return pagesOf(o.ID, o.Game("main").ID())
}

func pagesOf(publisher protocol.PublisherID, listed ...protocol.ServerID) []string {
	paths := []string{"/", "/publishers/" + string(publisher), "/apply", "/privacy", "/terms",
		"/stats", "/stats/rankings", "/games", "/embed"}
	for _, id := range listed {
		paths = append(paths, "/servers/"+string(id))
	}
	return paths
}

func TestEveryPageIsCachedAndCompressedLikeTheList(t *testing.T) {
	f := newFixture(t)
	for _, path := range f.everyPage() {
		w := f.get(path, "Accept-Encoding", "gzip")
		h := w.Header()
		if h.Get("Cache-Control") != "public, max-age=5" || h.Get("Vary") != "Accept-Encoding" ||
			h.Get("Set-Cookie") != "" ||
			h.Get("Content-Type") != "text/html; charset=utf-8" ||
			!strings.Contains(h.Get("Content-Security-Policy"), "default-src 'self'") {
			t.Errorf("%s: got %d %v", path, w.Code, h)
		}
		packed, err := gzip.NewReader(w.Body)
		f.Check(err)
		if unpacked, _ := io.ReadAll(packed); string(unpacked) != f.page(path).HTML {
			t.Errorf("%s differs when gzipped", path)
		}
		if again := f.get(path, "If-None-Match", h.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s again: got %d", path, again.Code)
		}
		if posted := f.do(http.MethodPost, path); posted.Code != http.StatusMethodNotAllowed {
			t.Errorf("a POST to %s: got %d", path, posted.Code)
		}
	}
}

func TestPagesSpendTheListsLimitAndStaticFilesDoNot(t *testing.T) {
	f := newFixture(t, "LIST_RATE=10")
	var page htmltest.Page
	for _, path := range f.everyPage() {
		page = f.page(path)
	}
	if w := f.get("/"); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" ||
		w.Header().Get("Cache-Control") != "no-store" {
		t.Errorf("the eleventh request: got %d %v", w.Code, w.Header())
	}
	f.Want(protocol.CodeRateLimited, f.ListLimit.SpendAddress(t.Context(), netip.MustParseAddr("192.0.2.1")))
	if w := f.get(page.Find(`link[href$="/site.css"]`).AttrOr("href", "")); w.Code != http.StatusOK {
		t.Errorf("the stylesheet: got %d", w.Code)
	}
}

func TestNoPageShowsAnAddressAContactOrAReason(t *testing.T) {
	f := newFixture(t, "SERVE_ADDRESSES=true")
	key := protocol.GenerateKey()
	application := f.Apply(key, registry.Contact{DiscordID: "123456789012345678", DiscordName: "private_name"})
	verdict, err := f.Applications.Approve(t.Context(), mastertest.Admin, application.ID, 0)
	f.Check(err)
	declared := gamesim.NewGame(f.Client(key), "main").Next()
	declared.Address = netip.MustParseAddrPort("9.9.9.9:2302")
	_, err = f.Client(key).Publish(t.Context(), declared)
	f.Check(err)
	f.Probe(true)
	if listed := f.Listed(); len(listed) != 1 || listed[0].Address != declared.Address {
		t.Fatalf("the JSON list has %v", listed)
	}
	private := regexp.MustCompile(`9\.9\.9\.9|8\.8\.4\.4|123456789012345678|private_name|private reason`)
	check := func(listed ...protocol.ServerID) {
		for _, path := range pagesOf(verdict.Application.Publisher, listed...) {
			if found := private.FindString(f.page(path).HTML); found != "" {
				t.Errorf("%s shows %s", path, found)
			}
		}
	}
	check(f.Listed()[0].ID)
	_, err = f.Registry.Suspend(t.Context(), mastertest.Admin, verdict.Application.Publisher, "private reason", 0)
	f.Check(err)
	check()
}

func TestMarkupInAnyNameStaysText(t *testing.T) {
	const markup = `"'><x-y z=1>`
	f := newFixture(t, "NAME="+markup, "OPERATOR="+markup,
		"CONTACT=https://a.test/"+strings.ReplaceAll(markup, " ", ""), "DATA_POLICY="+markup)
	o := f.Approved(0)
	_, err := f.Registry.Rename(t.Context(), mastertest.Admin, o.ID, markup)
	f.Check(err)
	f.publish(o, "main", "eu", func(l *protocol.Listing) { l.Name, l.Map, l.Gametype = markup, markup, markup })
	f.Probe(true)
	for _, path := range append(pagesOf(o.ID, f.Listed()[0].ID), "/?q=%22%27%3E%3Cx-y+z%3D1%3E") {
		if page := f.page(path); strings.Contains(page.HTML, "<x-y") || !strings.Contains(page.Text(), markup) {
			t.Errorf("%s: %s", path, page.HTML)
		}
	}
	f.wantText("/", strings.Repeat(markup+" ", 3)+"(CTF) 0/16")
}

func TestEveryLinkIsUnderTheBasePathAndNothingLoadsFromElsewhere(t *testing.T) {
	f := newFixture(t, "PUBLIC_URL=https://master.test/halo")
	for _, path := range append(f.everyPage(), "/?q=nothing") {
		page := f.page("/halo" + path)
		for _, attribute := range []string{"href", "src", "action"} {
			for _, element := range page.Find("[" + attribute + "]").EachIter() {
				link := element.AttrOr(attribute, "")
				if !strings.HasPrefix(link, "/halo/") && !strings.HasPrefix(link, "#") &&
					!strings.HasPrefix(link, "halo://join/") {
					t.Errorf("%s links to %s", path, link)
				}
			}
		}
	}
	f.wantText("/halo", "https://master.test/halo "+f.Key.String())
}

func TestAFailingStoreIsAnErrorAndNeverAnEmptyList(t *testing.T) {
	f := newFixture(t)
	paths := f.everyPage()
	f.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return errors.New("the store is down") })
	for _, path := range []string{"/", paths[1], "/privacy", "/terms", "/stats", "/embed", paths[len(paths)-1]} {
		if w := f.get(path); w.Code != http.StatusInternalServerError || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s: got %d %v", path, w.Code, w.Header())
		}
	}
}

func TestAnUnknownPathOrPublisherIsA404Page(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{"/nothing", "/publishers/", "/publishers/p_aaaaaaaaaaaaaaaa", "/publishers/%00",
		"//apply", "/servers/0123456789abcdef", "/servers/x", "/servers/x/badge.svg", "/games/0123456789abcdef-1", "/games/x"} {
		if w := f.get(path); w.Code != http.StatusNotFound || !strings.Contains(w.Body.String(), "<h1>Nothing here</h1>") {
			t.Errorf("%s: got %d %s", path, w.Code, w.Body)
		}
	}
}

func TestTheLineComesWithItsCaveats(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{"/", "/apply"} {
		f.wantText(path, "https://master.test "+f.Key.String(), "replaces the game's built-in masters",
			"first four lines", "!works only on the machine")
	}
	newFixture(t, "PUBLIC_URL=").wantText("/", "http://127.0.0.1:8090 ed25519:", "works only on the machine")
}

func TestApplyDescribesThisMastersWayToApply(t *testing.T) {
	plain := newFixture(t, "CONTACT=Ops <ops@master.test>", "PROBE=off", "REQUIRE_PROOF=off", "DEFAULT_QUOTA=1")
	plain.wantText("/apply", "/apply", "Discord", "has no Discord bot", "Ops <ops@master.test>", "!Prove",
		"run 1 server at once", "!UDP", "!/status")
	withBot := newFixture(t, "DISCORD_GUILD=123456789012345678", "DISCORD_INVITE=https://discord.test/abc")
	withBot.wantText("/apply", "Run /apply in Discord", "good for 24 hours", "UDP port", "/status", "!Optional",
		"!no Discord bot")

	for link, f := range map[string]fixture{"mailto:ops@master.test": plain, "https://discord.test/abc": withBot} {
		if page := f.page("/apply"); page.Find("form").Length() > 0 || page.Find(`a[href="`+link+`"]`).Length() == 0 {
			t.Errorf("want a link to %s and no form in: %s", link, page.HTML)
		}
	}
}
