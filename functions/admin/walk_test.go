package admin

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// The tests in this file walk the mux's own routes, so they cover a new one without change.

const markup = `"'><xss>&{{.}}`

// populated is a master that has something on every page, with markup wherever people can type.
type populated struct {
	*fixture
	admin     *tab
	wildcards *strings.Replacer
}

func populate(t *testing.T, settings ...string) populated {
	peer := protocol.GenerateKey().Public()
	f := start(t, append(settings, "PEERS=https://peer.test "+peer.String(), "NAME="+markup, "REQUIRE_PROOF=false")...)
	ctx, person := t.Context(), audit.Actor{Door: audit.CommandLine, Name: markup}
	check := func(_ audit.Outcome, err error) { f.Check(err) }
	apply := func() registry.Application {
		a, err := f.Registry.Apply(ctx, person, registry.Form{
			Name: markup, Key: protocol.GenerateKey().Public(), Servers: 1, Note: markup,
			Contact: registry.Contact{DiscordID: "77", DiscordName: markup, Email: markup},
		})
		f.Check(err)
		return a
	}
	_, err := f.Registry.Deny(ctx, person, apply().ID, markup)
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
	check(f.Servers.SetHidden(ctx, person, f.Ref(hidden.ID()), true, markup))
	f.listed(suspended, "one")
	check(f.Registry.Suspend(ctx, person, suspended.ID, markup))
	check(f.Registry.RevokeKey(ctx, person, suspended.Key.Public().ID(), markup))

	put(f, store.PeerStatus.Key(string(peer.ID())), peers.History{
		LastError: markup, FailingSince: f.Now().Unix(), Refused: []peers.Refusal{{Publisher: markup, Reason: markup}},
	})
	f.Check(health.Beat(ctx, f.Store, f.Now(), health.Prober+"/"+markup, sessions.RoleLife, markup))
	f.Check(f.Store.Commit(ctx, outbox.Queue(f.Now(), outbox.Notice{Stall: outbox.Stall{Refused: true, Trouble: markup}})))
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
	_, form := p.admin.open(home).form("sign-out")
	form.Set(confirmedField, "yes")
	return form
}

func TestEveryRouteRefusesAVisitorWithNoSession(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	masterURL, _ := url.Parse(p.Settings.PublicURL + home)
	withCookie := func(value string) *tab {
		b := p.newTab()
		b.client.Jar.SetCookies(masterURL, []*http.Cookie{{Name: p.handler.cookieName(sessionCookie), Value: value}})
		return b
	}
	_, unusedLink, _ := strings.Cut(p.link(alex), "=")
	refusedEverywhere := func(b *tab) {
		p.Spy.Drain()
		p.walk(func(method, target string) {
			b.send(method, target, form).want(http.StatusUnauthorized, "opence-master login").lacks("Signed in as", "Overview")
		})
		for _, call := range p.Spy.Drain() {
			if !call.Touches(store.Session) || len(call.Writes) > 0 {
				t.Errorf("a visitor caused %+v", call)
			}
		}
	}
	for _, b := range []*tab{p.newTab(), withCookie("nonsense"), withCookie(strings.Repeat("0", 64)), withCookie(unusedLink)} {
		refusedEverywhere(b)
	}
	expired := withCookie(p.admin.client.Jar.Cookies(masterURL)[0].Value)
	expired.open(home).want(http.StatusOK)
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
		p.admin.header = header
		refused := func(method, target string) {
			if method == http.MethodPost {
				p.admin.send(method, target, form).want(http.StatusUnauthorized, "sent by another site")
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
	_, others := p.signIn(alex).open(home).form("sign-out")
	p.admin.header = nil // a browser that says nothing of where a form came from
	p.Spy.Drain()
	for _, key := range []string{"", others.Get(formKeyField)} {
		form.Set(formKeyField, key)
		p.walk(func(method, target string) {
			if method == http.MethodPost {
				p.admin.send(method, target, form).want(http.StatusUnauthorized, "not from your present session")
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
		p.admin.send(method, plain(target), form).want(http.StatusForbidden, "needs HTTPS")
	})
	p.admin.send(http.MethodPost, plain(p.Settings.PublicURL+sessions.LoginPath), form).want(http.StatusForbidden, "needs HTTPS")
}

func TestEveryActionRefusesAnOversizedFormAndNoGETWrites(t *testing.T) {
	p := populate(t)
	form := p.goodForm()
	form.Set("reason", strings.Repeat("x", maxForm))
	p.Spy.Drain()
	p.walk(func(method, target string) {
		if method == http.MethodPost {
			p.admin.send(method, target, form).want(http.StatusRequestEntityTooLarge)
		}
		if got := p.admin.send(http.MethodGet, target, nil); got.StatusCode >= http.StatusInternalServerError {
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
			if got := p.admin.send(http.MethodGet, target+query, nil).want(http.StatusOK).Request.URL.String(); got != page+query {
				t.Errorf("%s led to %s", target+query, got)
			}
		}
	})
}

func TestTheEdgeMayCacheNoAdminPath(t *testing.T) {
	// The tab checks the Cache-Control of every answer in every test.
	p := populate(t)
	p.walk(func(_, target string) {
		path := strings.TrimPrefix(target, p.Settings.PublicURL)
		if !slices.ContainsFunc(routes.Admin.Paths, func(own routes.Path) bool { return own.Matches(path) && own.Cache == nil }) {
			t.Errorf("%s is not an uncached path of the admin function", path)
		}
	})
	p.admin.open("/admin/nowhere").want(http.StatusNotFound)
}

// crawl opens every admin page that links lead to.
func (p populated) crawl(each func(shown)) {
	root := p.Settings.PublicURL + home
	for queue, next := []string{root}, 0; next < len(queue); next++ {
		page := p.admin.send(http.MethodGet, queue[next], nil).want(http.StatusOK)
		each(page)
		for _, link := range linkPattern.FindAllStringSubmatch(page.html, -1) {
			target := page.resolve(link[1])
			if target.Fragment = ""; !strings.HasPrefix(target.String(), p.Settings.PublicURL+"/") {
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
	p.crawl(func(page shown) {
		reached = append(reached, page.Request.URL.Path)
	forms:
		for _, form := range formPattern.FindAllStringSubmatch(page.html, -1) {
			if !strings.Contains(form[2], `name="form_key"`) {
				t.Errorf("the form for %s lacks its key", form[1])
			}
			for pattern := range actions {
				if regexp.MustCompile(pattern).MatchString(form[1]) {
					continue forms
				}
			}
			t.Errorf("%s has a form for %s, which is no action", page.Request.URL.Path, form[1])
		}
	})
	for _, section := range p.handler.sections {
		for _, page := range section.pages {
			if !slices.ContainsFunc(reached, regexp.MustCompile("^/halo"+wildcardPattern.ReplaceAllString(page.path, "[^/]+")+"$").MatchString) {
				t.Errorf("no link leads to %s", page.path)
			}
		}
	}
}

func TestMarkupStaysTextOnEveryPageAndInEveryForm(t *testing.T) {
	p := populate(t)
	escaped := func(page shown) {
		t.Helper()
		if strings.Contains(page.html, "<xss") || strings.Contains(page.html, "ZgotmplZ") || page.StatusCode >= http.StatusInternalServerError {
			t.Errorf("%s has markup, or failed:\n%s\n%s", page.Request.URL, page.html, p.Logged)
		}
	}
	for _, path := range []string{
		home, applicationsPath, applicationsPath + "/{application}", publishersPath, publishersPath + "/{publisher}",
		serversPath, publishersPath + "/{publisher}/servers/{server}", disputesPath, peersPath, auditPath, home + "/sessions",
	} {
		// The master's name is above the content, and the admin's below it.
		_, content, _ := strings.Cut(p.admin.open(p.wildcards.Replace(path)).html, "<main")
		if content, _, _ = strings.Cut(content, "<hr>"); !strings.Contains(html.UnescapeString(content), markup) {
			t.Errorf("%s does not show the text as it was typed", path)
		}
	}
	var pages []shown
	p.crawl(func(page shown) { pages = append(pages, page) })
	escaped(p.newTab().open(p.link(audit.Actor{Door: audit.CommandLine, Name: markup})))
	for _, page := range pages {
		escaped(page)
		for _, key := range []string{"q", "show", "from"} {
			escaped(p.admin.open(page.Request.URL.Path + "?" + key + "=" + url.QueryEscape(markup)))
		}
		for _, form := range formPattern.FindAllStringSubmatch(page.html, -1) {
			if strings.HasSuffix(form[1], "/sign-out") {
				continue
			}
			fields := url.Values{}
			for _, control := range regexp.MustCompile(`name="([^"]*)"`).FindAllStringSubmatch(form[2], -1) {
				fields.Set(control[1], markup)
			}
			for _, input := range inputPattern.FindAllStringSubmatch(form[2], -1) {
				if input[1] == formKeyField || input[1] == seenField {
					fields.Set(input[1], input[2])
				}
			}
			escaped(p.admin.send(http.MethodPost, page.resolve(form[1]).String(), fields))
		}
	}
}
