//go:build full

package rehearsal_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

// adminBrowser sends an Origin with its forms and no Sec-Fetch-Site, so the
// function must know its own origin although CloudFront replaces Host.
func adminBrowser(t *testing.T, s *rehearsal.Stack) *htmltest.Browser {
	b := htmltest.NewBrowser(t, htmltest.RequireNoStore(t, s.HTTP.Transport.RoundTrip))
	b.FormHeader = http.Header{"Origin": {s.URL}}
	return b
}

func TestAnAdminSignsInAndActsThroughTheEdgeWherePublishCannotMakeASession(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	s.BuildFunctions("admin", "publish")
	id, key := s.Publisher()
	b := adminBrowser(t, s)
	home, publisher := s.URL+"/admin", s.URL+"/admin/publishers/"+id

	b.Open(home).Want(http.StatusUnauthorized, "opence-master login")
	b.Open(s.PlainURL+"/admin").Want(http.StatusForbidden, "needs HTTPS")
	link := s.Find(`^(`+regexp.QuoteMeta(home)+`/login\?token=\w+)\n$`, "login", "--name", "Sam")
	signIn := b.Open(link).Want(http.StatusOK, "Sam")
	other := adminBrowser(t, s).Open(link)
	for range 2 { // a double click
		signIn.Submit("login").Want(http.StatusOK, "Needs attention")
	}
	other.Submit("login").Want(http.StatusUnauthorized, "has been used")

	page := b.Open(publisher).Want(http.StatusOK, "Test servers")
	b.FormHeader.Set("Origin", "https://elsewhere.test")
	page.Submit("suspend", "reason=Fake counts").Want(http.StatusUnauthorized, "another site")
	b.FormHeader.Set("Origin", s.URL)
	// The outcome comes back in a second cookie, beside the session's.
	for range 2 {
		page.Submit("suspend", "reason=Fake counts").Want(http.StatusOK, "Suspended "+id)
	}
	_, err := blackbox.Game(t, s.Client(key), "main").Publish(t.Context())
	if protocol.CodeOf(err) != protocol.CodePublisherSuspended {
		t.Errorf("after the suspension a publish gave %v", err)
	}
	b.Open(home+"/audit?q=fake").Want(http.StatusOK, "Fake counts")

	adminBrowser(t, s).Open(publisher).Want(http.StatusUnauthorized, "opence-master login")
	page.Submit("sign-out").Want(http.StatusOK, "You are signed out")
	b.Open(home).Want(http.StatusUnauthorized, "opence-master login")

	for _, kind := range []store.Kind{store.Session, store.SignIn} {
		for role, want := range map[string]bool{"publish": false, "admin": true} {
			write := func() error { return s.StoreAs(role).Commit(t.Context(), newItem(kind, "").Replace(nil, 0)) }
			if got := allowed(s, write); got != want {
				t.Errorf("the role of %s writing a %s item: allowed is %v", role, kind.Name, got)
			}
		}
	}
}
