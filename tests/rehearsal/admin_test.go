//go:build full

package rehearsal_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

// adminBrowser keeps cookies and follows redirects. It sends an Origin and no
// Sec-Fetch-Site, so the function must know its origin although CloudFront replaces Host.
type adminBrowser struct {
	t      *testing.T
	client http.Client
	origin string
}

// load gets a page, or posts a form to it, and returns the page that it ends at.
func (b *adminBrowser) load(target string, form url.Values, status int, text string) string {
	b.t.Helper()
	r, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, target, strings.NewReader(form.Encode()))
	if err != nil {
		b.t.Fatal(err)
	}
	if form != nil {
		r.Method = http.MethodPost
		r.Header = http.Header{"Origin": {b.origin}, "Content-Type": {"application/x-www-form-urlencoded"}}
	}
	answer, err := b.client.Do(r)
	if err != nil {
		b.t.Fatal(err)
	}
	defer answer.Body.Close()
	page, err := io.ReadAll(answer.Body)
	cache := answer.Header.Get("Cache-Control")
	if err != nil || answer.StatusCode != status || cache != "no-store" || !strings.Contains(string(page), text) {
		b.t.Fatalf("%s %s: got %d, %q (%v), want %d, no-store and %q:\n%s",
			r.Method, r.URL.Path, answer.StatusCode, cache, err, status, text, page)
	}
	return string(page)
}

// hiddenFields returns the hidden inputs of a page's forms.
func hiddenFields(page string) url.Values {
	form := url.Values{}
	for _, input := range regexp.MustCompile(`type="hidden" name="(\w+)" value="(\w+)"`).FindAllStringSubmatch(page, -1) {
		form.Set(input[1], input[2])
	}
	return form
}

func TestAnAdminSignsInAndActsThroughTheEdgeWherePublishCannotMakeASession(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	s.BuildFunctions("admin", "publish")
	id, key := s.Publisher()
	b := &adminBrowser{t: t, client: *s.HTTP, origin: s.URL}
	b.client.CheckRedirect = nil
	b.client.Jar, _ = cookiejar.New(nil) // it has no error without options
	home, publisher := s.URL+"/admin", s.URL+"/admin/publishers/"+id

	b.load(home, nil, http.StatusUnauthorized, "opence-master login")
	b.load(s.PlainURL+"/admin", nil, http.StatusForbidden, "needs HTTPS")
	link := s.Find(`^(`+regexp.QuoteMeta(home)+`/login\?token=\w+)\n$`, "login", "--name", "Sam")
	signIn := hiddenFields(b.load(link, nil, http.StatusOK, "Sam"))
	b.load(home+"/login", signIn, http.StatusOK, "Needs attention")
	b.load(home+"/login", signIn, http.StatusUnauthorized, "has been used")

	suspend := hiddenFields(b.load(publisher, nil, http.StatusOK, "Test servers"))
	suspend.Set("reason", "Fake counts")
	b.origin = "https://elsewhere.test"
	b.load(publisher+"/suspend", suspend, http.StatusUnauthorized, "another site")
	b.origin = s.URL
	// The outcome comes back in a second cookie, beside the session's.
	b.load(publisher+"/suspend", suspend, http.StatusOK, "Suspended "+id)
	_, err := blackbox.Game(t, s.Client(key), "main").Publish(t.Context())
	if protocol.CodeOf(err) != protocol.CodePublisherSuspended {
		t.Errorf("after the suspension a publish gave %v", err)
	}
	b.load(home+"/audit?q=fake", nil, http.StatusOK, "Fake counts")

	stranger := &adminBrowser{t: t, client: *s.HTTP}
	stranger.load(publisher, nil, http.StatusUnauthorized, "opence-master login")
	b.load(home+"/sessions/sign-out", suspend, http.StatusOK, "You are signed out")
	b.load(home, nil, http.StatusUnauthorized, "opence-master login")

	for _, kind := range []store.Kind{store.Session, store.SignIn} {
		for role, want := range map[string]bool{"publish": false, "admin": true} {
			write := func() error { return s.StoreAs(role).Commit(t.Context(), newItem(kind, "").Replace(nil, 0)) }
			if got := allowed(s, write); got != want {
				t.Errorf("the role of %s writing a %s item: allowed is %v", role, kind.Name, got)
			}
		}
	}
}
