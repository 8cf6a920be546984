package html_test

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/html"
)

type site struct {
	*mastertest.Master
	mux *html.Mux
}

func newSite(t *testing.T, settings ...string) site {
	m := mastertest.New(t, settings...)
	mux := html.NewMux(m.Web)
	mux.HandleStatic()
	m.Router.Add(routes.Pages, mux)
	return site{m, mux}
}

func show[T any](s site, pattern, content string, page html.Page, data T) {
	view := html.Parse[T](s.mux, fstest.MapFS{
		"page.html": {Data: []byte(`{{define "content"}}` + content + `{{end}}`)},
	}, "page.html")
	s.mux.Handle(pattern, func(w http.ResponseWriter, _ *http.Request) error { return view.Render(w, page, data) })
}

func (s site) do(method, path string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "https://master.test"+path, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.Router.ServeHTTP(w, r)
	return w
}

func (s site) get(path string, headers ...string) *httptest.ResponseRecorder {
	return s.do(http.MethodGet, path, headers...)
}

func TestTheMuxMakesNoneOfServeMuxsRedirects(t *testing.T) {
	s := newSite(t)
	show(s, "GET /a", "a", html.Page{}, 0)
	show(s, "GET /tree/{$}", "tree", html.Page{}, 0)
	for path, want := range map[string]int{
		"/a": 200, "/tree/": 200, "/tree": 404, "//a": 404, "/b/../a": 404, "/./a": 404,
	} {
		if w := s.get(path); w.Code != want || !strings.HasPrefix(w.Body.String(), "<!doctype html>") {
			t.Errorf("%s: got %d %.40q, want a page with %d", path, w.Code, w.Body, want)
		}
	}
}

func TestAnotherMethodIs405WithTheAllowedOnes(t *testing.T) {
	s := newSite(t)
	show(s, "GET /a", "a", html.Page{}, 0)
	if w := s.do(http.MethodPost, "/a"); w.Code != 405 || w.Header().Get("Allow") != "GET, HEAD" {
		t.Errorf("got %d, Allow %q", w.Code, w.Header().Get("Allow"))
	}
}

func TestARefusalIsShownAndAFaultIsOnlyLogged(t *testing.T) {
	s := newSite(t)
	s.mux.Handle("/fast", func(http.ResponseWriter, *http.Request) error { return protocol.TooFast("<b>s", 7) })
	s.mux.Handle("/fault", func(http.ResponseWriter, *http.Request) error { return errors.New("inner detail") })
	s.mux.Handle("/panic", func(http.ResponseWriter, *http.Request) error { panic("inner detail") })
	show(s, "/broken", "inner detail {{.Missing}}", html.Page{}, 0)

	if w := s.get("/fast"); w.Code != 429 || w.Header().Get("Retry-After") != "7" ||
		!strings.Contains(w.Body.String(), "Too many &lt;b&gt;s: wait 7 s.") {
		t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
	}
	for i, path := range []string{"/fault", "/panic", "/broken"} {
		if w := s.get(path); w.Code != 500 || strings.Contains(w.Body.String(), "inner detail") ||
			w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s: got %d %v %s", path, w.Code, w.Header(), w.Body)
		}
		if got := strings.Count(s.Logged.String(), "a request failed"); got != i+1 {
			t.Errorf("%s was not logged: %s", path, s.Logged)
		}
	}
}

func TestAPrivatePageIsNeitherCachedNorCompressedNorIndexed(t *testing.T) {
	s := newSite(t)
	show(s, "GET /a", "a", html.Page{}, 0)
	w := s.get("/a", "Accept-Encoding", "gzip")
	if w.Header().Get("Cache-Control") != "no-store" || !strings.Contains(w.Body.String(), `content="noindex"`) {
		t.Errorf("got %v %s", w.Header(), w.Body)
	}
}

func TestFormsLeadOnlyToTheMaster(t *testing.T) {
	s := newSite(t)
	const policy = "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'"
	if got := s.get("/").Header().Get("Content-Security-Policy"); got != policy {
		t.Errorf("got %q", got)
	}
}

func TestEveryLinkIsUnderTheBasePath(t *testing.T) {
	s := newSite(t, "PUBLIC_URL=https://master.test/halo")
	show(s, "GET /a", `<a href="{{url "/b/" .}}">`, html.Page{Tabs: []html.Tab{{Label: "Tab", Path: "/tab"}}}, "/x/y?z")
	s.mux.Handle("POST /a", func(w http.ResponseWriter, _ *http.Request) error { s.mux.Redirect(w, "/a"); return nil })

	body := s.get("/halo/a").Body.String()
	if !strings.Contains(body, `href="/halo/b/%2Fx%2Fy%3Fz"`) {
		t.Errorf("an id left its segment: %s", body)
	}
	for _, link := range regexp.MustCompile(`(?:href|src)="([^#][^"]*)"`).FindAllStringSubmatch(body, -1) {
		if !strings.HasPrefix(link[1], "/halo/") {
			t.Errorf("%s is outside the base path", link[1])
		}
	}
	if w := s.do(http.MethodPost, "/halo/a"); w.Code != 303 || w.Header().Get("Location") != "/halo/a" {
		t.Errorf("got %d %v", w.Code, w.Header())
	}
}

func TestAStaticFileIsKeptForGoodOnlyUnderItsOwnHash(t *testing.T) {
	s := newSite(t)
	links := regexp.MustCompile(`/static/([0-9a-f]{16})/[a-z.]+`).FindAllStringSubmatch(s.get("/").Body.String(), -1)
	if len(links) < 3 {
		t.Fatalf("the layout links to %v", links)
	}
	for _, link := range links {
		w := s.get(link[0])
		if protocol.ETag(w.Body.Bytes()) != `"`+link[1]+`"` ||
			!strings.Contains(w.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: got %d %v", link[0], w.Code, w.Header())
		}
		if old := s.get(strings.Replace(link[0], link[1], "0123", 1)); old.Code != 200 ||
			old.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s under another hash: got %d %v", link[0], old.Code, old.Header())
		}
		if again := s.get(link[0], "If-None-Match", w.Header().Get("ETag")); again.Code != 304 {
			t.Errorf("%s again: got %d", link[0], again.Code)
		}
		packed, err := gzip.NewReader(s.get(link[0], "Accept-Encoding", "gzip").Body)
		s.Check(err)
		if unpacked, _ := io.ReadAll(packed); string(unpacked) != w.Body.String() {
			t.Errorf("%s differs when gzipped", link[0])
		}
	}
	if w := s.get("/static/0123/other.css"); w.Code != 404 {
		t.Errorf("an unknown file: got %d", w.Code)
	}
}

func TestNumbersAndTimesReadAsPeopleWriteThem(t *testing.T) {
	s := newSite(t)
	now := s.Now().Unix()
	show(s, "GET /a",
		`[{{range .}}{{ago .}};{{end}}{{date 1760900000}};{{number -123456}};{{count 1 "key"}};{{count 1234567 "key"}}]`,
		html.Page{}, []int64{0, now, now - 119, now - 120, now + 7200, now - 3*86400})
	got := regexp.MustCompile(`</?time[^>]*>`).ReplaceAllString(s.get("/a").Body.String(), "")
	want := "[never;just now;119 s ago;2 min ago;in 2 h;3 days ago;2025-10-19 18:53 UTC;-123,456;1 key;1,234,567 keys]"
	if !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
	for d, want := range map[time.Duration]string{
		90 * time.Second: "90 seconds", time.Hour: "1 hour", 24 * time.Hour: "24 hours", 36 * time.Hour: "36 hours",
		168 * time.Hour: "7 days",
	} {
		if got := html.Span(d); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASentenceGetsACapitalUnlessItBeginsWithAName(t *testing.T) {
	for want, refusal := range map[string]*protocol.Error{
		"It is gone.":      {Message: "it is gone."},
		"a_kz3c is gone.":  {Message: "a_kz3c is gone"},
		"c5f152 is gone.":  {Message: "c5f152 is gone"},
		"q must be short.": protocol.BadField("q", "must be short"),
	} {
		if got := html.Sentence(refusal); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
