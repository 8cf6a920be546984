package admin

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// The tests in this file walk the mux's own routes, so they cover a new one without change.

const markup = `"'><xss>&{{.}}`

// populated is a master that has something on every page, with markup wherever people can type.
type populated struct {
	*fixture
	admin     *htmltest.Browser
	wildcards *strings.Replacer
}

func populate(t *testing.T, settings ...string) populated {
	peer := protocol.GenerateKey().Public()
	f := start(t, append(settings, "PEERS=https://peer.test "+peer.String(), "NAME="+markup, "REQUIRE_PROOF=false")...)
	ctx, person := t.Context(), audit.Actor{Via: audit.CommandLine, Name: markup}
	check := func(_ audit.Outcome, err error) { f.Check(err) }
	apply := func() applications.Application {
		a, err := f.Applications.Apply(ctx, person, applications.Form{
			Name: markup, Key: protocol.GenerateKey().Public(), Servers: 1, Note: markup,
			Contact: registry.Contact{DiscordID: "77", DiscordName: markup, Email: markup},
		})
		f.Check(err)
		return a
	}
	_, err := f.Applications.Deny(ctx, person, apply().ID, markup)
	f.Check(err)
	pending := apply()

	holder, copier, suspended := f.Approved(0), f.Approved(0), f.Approved(0)
	check(f.Registry.Rename(ctx, person, holder.ID, markup))
	put(f, store.Contact.Key(string(holder.ID)), pending.Contact)
	game := holder.Game("one")
	game.Change(func(l *protocol.Listing) { l.Name, l.Map, l.Gametype = markup, markup, markup })
	_, err = game.Publish(ctx)
	f.Check(err)
	copied := copier.Game("copy")
	copied.Host = game.Host
	_, err = copied.Publish(ctx)
	f.Want(protocol.CodeListingTaken, err)
	hidden, _ := f.listed(holder, "hidden")
	check(f.Servers.Hide(ctx, person, f.Ref(hidden.ID()), markup, 0))
	f.listed(suspended, "one")
	check(f.Registry.Suspend(ctx, person, suspended.ID, markup, 0))
	check(f.Registry.RevokeKey(ctx, person, suspended.Key.Public().ID(), markup))

	put(f, store.PeerStatus.Key(string(peer.ID())), peers.History{
		LastError: markup, FailingSince: f.Now().Unix(), Refused: []peers.Refusal{{Publisher: markup, Reason: markup}},
	})
	f.Check(health.Beat(ctx, f.Store, f.Now(), health.Prober+"/"+markup, sessions.RoleLife, markup))
	f.Check(f.Store.Commit(ctx, outbox.Queue(f.Now(), outbox.Notice{Failure: outbox.Failure{Refused: true, Trouble: markup}})))
	return populated{f, f.signIn(person), strings.NewReplacer(
		"{application}", string(pending.ID), "{publisher}", string(holder.ID), "{server}", string(game.ID()), "{$}", "")}
}

var wildcardPattern = regexp.MustCompile(`\{[^}]*\}`)

// walk calls each with each route's method and a URL of it, leaving out signing in.
func (p populated) walk(each func(method, target string)) {
	patterns := p.handler.mux.Patterns()
	if len(patterns) < 25 {
		p.T.Fatalf("the walk found only %v", patterns)
	}
	for _, pattern := range patterns {
		method, path, _ := strings.Cut(pattern, " ")
		if method != http.MethodGet && method != http.MethodPost {
			p.T.Errorf("%s is for neither GET nor POST alone", pattern)
		}
		if path != sessions.LoginPath {
			each(method, p.Settings.PublicURL+wildcardPattern.ReplaceAllString(p.wildcards.Replace(path), "1"))
		}
	}
}

// goodForm returns fields with which the admin's requests get past the guard.
func (p populated) goodForm() url.Values {
	form := p.admin.Open(home).Form("sign-out").Fields
	form.Set(confirmedField, "yes")
	return form
}

func TestEveryRouteRefusesAVisitorWithNoSession(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	masterURL, _ := url.Parse(p.Settings.PublicURL + home)
	withCookie := func(value string) *htmltest.Browser {
		b := p.newBrowser()
		b.Client.Jar.SetCookies(masterURL, []*http.Cookie{{Name: p.handler.cookieName(sessionCookie), Value: value}})
		return b
	}
	_, unusedLink, _ := strings.Cut(p.link(alex), "=")
	refusedEverywhere := func(b *htmltest.Browser) {
		p.Spy.Drain()
		p.walk(func(method, target string) {
			p.Clock.Advance(2 * time.Second) // to stay within the limit on wrong cookies
			b.Send(method, target, form).Want(http.StatusUnauthorized, "opence-master login").
				Lacks("Signed in as", "Overview")
		})
		for _, call := range p.Spy.Drain() {
			if !slices.ContainsFunc([]store.Kind{store.Session, store.Receipt, store.Rate}, call.Touches) ||
				len(call.Writes) > 0 {
				t.Errorf("a visitor caused %+v", call)
			}
		}
	}
	for _, b := range []*htmltest.Browser{p.newBrowser(), withCookie("nonsense"), withCookie(strings.Repeat("0", 64)),
		withCookie(unusedLink)} {
		refusedEverywhere(b)
	}
	expired := withCookie(p.admin.Client.Jar.Cookies(masterURL)[0].Value)
	expired.Open(home).Want(http.StatusOK)
	p.Clock.Advance(sessions.Life)
	refusedEverywhere(expired)
}

func TestEveryActionRefusesACrossSiteRequest(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	_, token, _ := strings.Cut(p.link(alex), "=")
	form.Set(sessions.TokenField, token)
	p.Spy.Drain()
	for _, header := range []http.Header{
		{"Sec-Fetch-Site": {"cross-site"}, "Origin": {"https://elsewhere.test"}},
		{"Sec-Fetch-Site": {"same-site"}, "Origin": {"https://forum.master.test"}},
		{"Origin": {"https://elsewhere.test"}},
		{"Origin": {"http://master.test"}},
		{"Origin": {"null"}},
	} {
		p.admin.FormHeader = header
		refused := func(method, target string) {
			if method == http.MethodPost {
				p.admin.Send(method, target, form).Want(http.StatusUnauthorized, "sent by another site")
			}
		}
		p.walk(refused)
		refused(http.MethodPost, p.Settings.PublicURL+sessions.LoginPath)
	}
	if p.wrote() {
		t.Error("a cross-site request wrote to the store")
	}
}

func TestEveryActionNeedsItsOwnSessionsFormKey(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	others := p.signIn(alex).Open(home).Form("sign-out").Fields
	p.admin.FormHeader = nil // a browser that says nothing of where a form came from
	p.Spy.Drain()
	for _, key := range []string{"", others.Get(formKeyField)} {
		form.Set(formKeyField, key)
		p.walk(func(method, target string) {
			if method == http.MethodPost {
				p.admin.Send(method, target, form).Want(http.StatusUnauthorized, "not from your present session")
			}
		})
	}
	if p.wrote() {
		t.Error("a form without its key wrote to the store")
	}
}

func TestEveryRouteRefusesPlainHTTPFromBeyondLoopback(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	plain := func(target string) string { return strings.Replace(target, "https:", "http:", 1) }
	p.walk(func(method, target string) {
		p.admin.Send(method, plain(target), form).Want(http.StatusForbidden, "needs HTTPS")
	})
	p.admin.Send(http.MethodPost, plain(p.Settings.PublicURL+sessions.LoginPath), form).
		Want(http.StatusForbidden, "needs HTTPS")
}

func TestEveryActionRefusesAnOversizedFormAndNoGETWrites(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	form.Set("reason", strings.Repeat("x", maxForm))
	p.Spy.Drain()
	p.walk(func(method, target string) {
		if method == http.MethodPost {
			p.admin.Send(method, target, form).Want(http.StatusRequestEntityTooLarge)
		}
		if got := p.admin.Send(http.MethodGet, target, nil); got.StatusCode >= http.StatusInternalServerError {
			t.Errorf("GET %s failed: %s", target, p.Logged)
		}
	})
	if p.wrote() {
		t.Error("the store was written")
	}
}

func TestASearchFromARefusedFormsPageLeadsBackToThatPage(t *testing.T) {
	p := populate(t, "PUBLIC_URL=https://master.test/halo")
	p.walk(func(method, target string) {
		if method != http.MethodPost {
			return
		}
		page := target[:strings.LastIndex(target, "/")]
		for _, query := range []string{"", "?page=2&q=a%26b"} {
			if got := p.admin.Send(http.MethodGet, target+query, nil).
				Want(http.StatusOK).Request.URL.String(); got != page+query {
				t.Errorf("%s led to %s", target+query, got)
			}
		}
	})
}

func TestTheEdgeMayCacheNoAdminPath(t *testing.T) {
	// The browser checks the Cache-Control of every answer in every test.
	p := populate(t)
	p.walk(func(_, target string) {
		path := strings.TrimPrefix(target, p.Settings.PublicURL)
		if !slices.ContainsFunc(routes.Admin.Paths,
			func(own routes.Path) bool { return own.Matches(path) && own.Cache == nil }) {
			t.Errorf("%s is not an uncached path of the admin function", path)
		}
	})
	p.admin.Open("/admin/nowhere").Want(http.StatusNotFound)
}

// crawl opens every admin page that links lead to.
func (p populated) crawl(each func(htmltest.Page)) {
	root := p.Settings.PublicURL + home
	for queue, next := []string{root}, 0; next < len(queue); next++ {
		page := p.admin.Send(http.MethodGet, queue[next], nil).Want(http.StatusOK)
		each(page)
		for _, link := range page.Find("a[href]").EachIter() {
			target := page.Resolve(link.AttrOr("href", ""))
			target.Fragment = ""
			if !strings.HasPrefix(target.String(), p.Settings.PublicURL+"/") {
				p.T.Errorf("%s links to %s, outside the master", queue[next], target)
			}
			if strings.HasPrefix(target.String(), root) && !slices.Contains(queue, target.String()) {
				queue = append(queue, target.String())
			}
		}
	}
}

func TestLinksReachEveryPageAndFormsEveryActionUnderABasePath(t *testing.T) {
	p := populate(t, "PUBLIC_URL=https://master.test/halo")
	var reached []string
	actions := map[string]bool{}
	for _, pattern := range p.handler.mux.Patterns() {
		if path, posted := strings.CutPrefix(pattern, "POST "); posted {
			actions["^/halo"+wildcardPattern.ReplaceAllString(path, "[^/]+")+"$"] = true
		}
	}
	p.crawl(func(page htmltest.Page) {
		reached = append(reached, page.Request.URL.Path)
	forms:
		for _, form := range page.Forms() {
			if !form.Fields.Has(formKeyField) {
				t.Errorf("the form for %s lacks its key", form.URL.Path)
			}
			for pattern := range actions {
				if regexp.MustCompile(pattern).MatchString(form.URL.Path) {
					continue forms
				}
			}
			t.Errorf("%s has a form for %s, which is no action", page.Request.URL.Path, form.URL.Path)
		}
	})
	for _, section := range p.handler.sections {
		for _, page := range section.pages {
			if !slices.ContainsFunc(reached,
				regexp.MustCompile("^/halo"+wildcardPattern.ReplaceAllString(page.path, "[^/]+")+"$").MatchString) {
				t.Errorf("no link leads to %s", page.path)
			}
		}
	}
}

func TestMarkupStaysTextOnEveryPageAndInEveryForm(t *testing.T) {
	p := populate(t)
	escaped := func(page htmltest.Page) {
		t.Helper()
		if strings.Contains(page.HTML, "<xss") || strings.Contains(page.HTML, "ZgotmplZ") ||
			page.StatusCode >= http.StatusInternalServerError {
			t.Errorf("%s has markup, or failed:\n%s\n%s", page.Request.URL, page.HTML, p.Logged)
		}
	}
	for _, path := range []string{
		home, applicationsPath, applicationsPath + "/{application}", publishersPath, publishersPath + "/{publisher}",
		serversPath, publishersPath + "/{publisher}/servers/{server}", disputesPath, peersPath, auditPath,
		home + "/sessions",
	} {
		// The master's name is above the content, and the admin's below it.
		content := p.admin.Open(p.wildcards.Replace(path)).Find("main")
		content.Find("hr ~ *").Remove()
		if !strings.Contains(content.Text(), markup) {
			t.Errorf("%s does not show the text as it was typed", path)
		}
	}
	var pages []htmltest.Page
	p.crawl(func(page htmltest.Page) { pages = append(pages, page) })
	escaped(p.newBrowser().Open(p.link(audit.Actor{Via: audit.CommandLine, Name: markup})))
	for _, page := range pages {
		escaped(page)
		for _, key := range []string{"q", "show", "from"} {
			escaped(p.admin.Open(page.Request.URL.Path + "?" + key + "=" + url.QueryEscape(markup)))
		}
		for _, form := range page.Forms() {
			if strings.HasSuffix(form.URL.Path, "/sign-out") {
				continue
			}
			fields := url.Values{}
			for _, name := range form.Controls {
				fields.Set(name, markup)
				if name == formKeyField || name == seenField {
					fields.Set(name, form.Fields.Get(name))
				}
			}
			escaped(p.admin.Send(http.MethodPost, form.URL.String(), fields))
		}
	}
}
