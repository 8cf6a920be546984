package admin

import (
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/sessions"
)

var alex = audit.Actor{Door: audit.CommandLine, Name: "alex"}

// fixture is a master with the admin pages, held to their role.
type fixture struct {
	*mastertest.Master
	handler *handler
}

func start(t testing.TB, settings ...string) *fixture {
	f := &fixture{Master: mastertest.New(t, settings...)}
	f.Serve(routes.Publish, publish.New)
	f.Serve(routes.Admin, func(m *master.Master) master.Function {
		f.handler = newHandler(m)
		return master.Function{Handler: f.handler.mux}
	})
	return f
}

// listed returns a game of the operator's that is on the list, and its page.
func (f *fixture) listed(o mastertest.Operator, instance protocol.Instance) (*gamesim.Game, string) {
	f.T.Helper()
	game := o.Game(instance)
	_, err := game.Publish(f.T.Context())
	f.Check(err)
	f.Probe(true)
	return game, serverPath(servers.Ref{Publisher: o.ID, ID: game.ID()})
}

// lastEntry returns the newest entry of the audit trail.
func (f *fixture) lastEntry() audit.Entry {
	f.T.Helper()
	entries, err := audit.Search(f.T.Context(), f.Store, audit.Filter{Limit: 1})
	f.Check(err)
	return entries[0]
}

// wrote reports whether the store has been written since the spy was last drained.
func (f *fixture) wrote() bool {
	for _, call := range f.Spy.Drain() {
		if call.Method == storetest.Commit || call.Method == storetest.Add {
			return true
		}
	}
	return false
}

// tab is a browser. As behind CloudFront, the Host that the master sees is not the one that it used.
type tab struct {
	f      *fixture
	url    string // the master's
	from   string
	header http.Header // of its forms
	client *http.Client
}

func (f *fixture) newTab() *tab {
	jar, err := cookiejar.New(nil)
	f.Check(err)
	b := &tab{f: f, url: f.Settings.PublicURL, from: "8.8.4.4:40000", header: http.Header{"Sec-Fetch-Site": {"same-origin"}}}
	b.client = &http.Client{Jar: jar, Transport: b}
	return b
}

func (b *tab) RoundTrip(r *http.Request) (*http.Response, error) {
	received := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	received.Header, received.Host, received.RemoteAddr = r.Header.Clone(), "function.test", b.from
	recorder := httptest.NewRecorder()
	b.f.Router.ServeHTTP(recorder, received)
	answer := recorder.Result()
	answer.Request = r
	if got := answer.Header.Get("Cache-Control"); got != "no-store" {
		b.f.T.Errorf("%s %s has Cache-Control %q, want no-store", r.Method, r.URL.Path, got)
	}
	return answer, nil
}

// link returns the path and query of a new sign-in link.
func (f *fixture) link(person audit.Actor) string {
	f.T.Helper()
	link, err := sessions.New(f.Store, f.Now).Invite(f.T.Context(), person, "https://master.test")
	f.Check(err)
	return strings.TrimPrefix(link, "https://master.test")
}

func (f *fixture) signIn(person audit.Actor) *tab {
	f.T.Helper()
	b := f.newTab()
	b.open(f.link(person)).submit("login").want(http.StatusOK, "Signed in as "+person.Name)
	return b
}

// shown is the page that a request ended at.
type shown struct {
	tab *tab
	*http.Response
	html string
}

func (b *tab) send(method, target string, form url.Values) shown {
	b.f.T.Helper()
	r, err := http.NewRequestWithContext(b.f.T.Context(), method, target, strings.NewReader(form.Encode()))
	b.f.Check(err)
	if method == http.MethodPost {
		maps.Copy(r.Header, b.header)
	}
	answer, err := b.client.Do(r)
	b.f.Check(err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	b.f.Check(err)
	return shown{b, answer, string(body)}
}

func (b *tab) open(path string) shown {
	b.f.T.Helper()
	return b.send(http.MethodGet, b.url+path, nil)
}

var (
	tagPattern   = regexp.MustCompile(`<[^>]*>`)
	linkPattern  = regexp.MustCompile(`<a [^>]*href="([^"]*)"[^>]*>([^<]*)`)
	formPattern  = regexp.MustCompile(`(?s)<form [^>]*method="post" action="([^"]*)"[^>]*>(.*?)</form>`)
	inputPattern = regexp.MustCompile(`<input [^>]*name="([^"]*)"[^>]*value="([^"]*)"`)
)

// text returns what a reader sees, with single spaces.
func (s shown) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tagPattern.ReplaceAllString(s.html, " "))), " ")
}

func (s shown) want(status int, texts ...string) shown {
	s.tab.f.T.Helper()
	text := s.text()
	if s.StatusCode != status {
		s.tab.f.T.Fatalf("%s has status %d, want %d:\n%s\n%s", s.Request.URL.Path, s.StatusCode, status, text, s.tab.f.Logged)
	}
	for _, wanted := range texts {
		if !strings.Contains(text, wanted) {
			s.tab.f.T.Fatalf("%s lacks %q:\n%s", s.Request.URL.Path, wanted, text)
		}
	}
	return s
}

func (s shown) lacks(texts ...string) shown {
	s.tab.f.T.Helper()
	for _, unwanted := range texts {
		if text := s.text(); strings.Contains(text, unwanted) {
			s.tab.f.T.Fatalf("%s has %q:\n%s", s.Request.URL.Path, unwanted, text)
		}
	}
	return s
}

func (s shown) resolve(reference string) *url.URL {
	target, err := s.Request.URL.Parse(html.UnescapeString(reference))
	s.tab.f.Check(err)
	return target
}

// follow opens the first link that has the given text.
func (s shown) follow(label string) shown {
	s.tab.f.T.Helper()
	for _, link := range linkPattern.FindAllStringSubmatch(s.html, -1) {
		if html.UnescapeString(link[2]) == label {
			return s.tab.send(http.MethodGet, s.resolve(link[1]).String(), nil)
		}
	}
	s.tab.f.T.Fatalf("%s has no link %q:\n%s", s.Request.URL.Path, label, s.text())
	return s
}

// form returns the URL and the fields of the page's first form for an action.
func (s shown) form(action string) (string, url.Values) {
	s.tab.f.T.Helper()
	for _, form := range formPattern.FindAllStringSubmatch(s.html, -1) {
		if strings.HasSuffix(form[1], "/"+action) {
			fields := url.Values{}
			for _, input := range inputPattern.FindAllStringSubmatch(form[2], -1) {
				fields.Set(input[1], html.UnescapeString(input[2]))
			}
			return s.resolve(form[1]).String(), fields
		}
	}
	s.tab.f.T.Fatalf("%s has no form for %s:\n%s", s.Request.URL.Path, action, s.text())
	return "", nil
}

// submit sends a form, having typed each "name=value".
func (s shown) submit(action string, typed ...string) shown {
	s.tab.f.T.Helper()
	target, fields := s.form(action)
	for _, pair := range typed {
		name, value, _ := strings.Cut(pair, "=")
		fields.Set(name, value)
	}
	return s.tab.send(http.MethodPost, target, fields)
}

// rows returns the number of rows in the page's tables.
func (s shown) rows() int { return strings.Count(s.html, "<tr>") - strings.Count(s.html, "<thead>") }

func put[T any](f *fixture, key store.Key, value T) {
	f.T.Helper()
	record := store.Absent[T](key)
	record.Value = value
	f.Check(f.Memory.Commit(f.T.Context(), record.Put()))
}
