package cli

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// send sends a request with the given header from s.From, and returns the answer's status.
func (s *site) send(method, path string, header http.Header) int {
	c := s.Client(protocol.SecretKey{})
	r, err := c.Request(s.T.Context(), method, path, nil)
	s.Check(err)
	maps.Copy(r.Header, header)
	answer, err := c.Do(r)
	s.Check(err)
	return answer.Status
}

// reads returns how many calls have read the store since it was last asked.
func (s *site) reads() (n int) {
	for _, call := range s.Spy.Drain() {
		if call.Method == storetest.Get || call.Method == storetest.Range {
			n++
		}
	}
	return n
}

func TestASignedRequestIsNotRefusedForAFloodFromItsAddress(t *testing.T) {
	s := newSite(t)
	for _, route := range []struct{ method, path string }{
		{http.MethodPut, "/v1/servers/{id}"}, {http.MethodDelete, "/v1/servers/{id}"},
		{http.MethodGet, "/v1/me"}, {http.MethodPost, "/v1/keys"},
	} {
		s.Clock.Advance(time.Minute)
		signed := func(key protocol.SecretKey) protocol.Code {
			path := strings.Replace(route.path, "{id}", string(protocol.NewServerID(key.Public().ID(), "main")), 1)
			answer, err := s.Client(key).Signed(t.Context(), route.method, path, nil)
			s.Check(err)
			return protocol.CodeOf(answer.Err())
		}
		flood := func(times int) (last protocol.Code) {
			for range times {
				last = signed(protocol.GenerateKey())
			}
			return last
		}
		want := signed(s.Approved(0).Key) // what a request with no body gets once it has verified
		before := s.Approved(0)
		flood(130)
		s.reads()
		if last, reads := flood(100), s.reads(); last != protocol.CodeRateLimited || reads != 0 {
			t.Errorf("%v: past its limit, a flood of unknown keys got %s, and cost %d reads", route, last, reads)
		}
		during := s.Approved(0)
		s.Clock.Advance(time.Second)
		if first, second := signed(before.Key), signed(during.Key); first != want || second != want {
			t.Errorf("%v: approved keys got %q and %q, want %q", route, first, second, want)
		}
	}
}

func TestPlayersAndProbersAreNotRefusedForAFloodFromTheirAddress(t *testing.T) {
	s := newSite(t)
	player, now := protocol.GenerateKey(), s.Now().Unix()
	for _, route := range []struct {
		method, path, query string
		header              http.Header
	}{
		{method: http.MethodGet, path: "/v1/pass", query: protocol.ToGetPass.Sign(player, s.KeyID(), now).Query()},
		{method: http.MethodGet, path: "/link", query: protocol.ToLink.Sign(player, s.KeyID(), now).Query()},
		{
			method: http.MethodPost, path: "/v1/probes/acquire",
			header: http.Header{"Authorization": {"Bearer the probers' secret"}},
		},
	} {
		want := s.send(route.method, route.path+"?"+route.query, route.header)
		for sent := 0; s.send(route.method, route.path, nil) != http.StatusTooManyRequests; sent++ {
			if sent > 1200 {
				t.Fatalf("%s has no limit", route.path)
			}
		}
		got := s.send(route.method, route.path+"?"+route.query, route.header)
		if got != want || got == http.StatusTooManyRequests {
			t.Errorf("%s: got %d, and before the flood %d", route.path, got, want)
		}
	}
}

func TestTheGamesListHasABudgetOfItsOwn(t *testing.T) {
	s := newSite(t)
	for _, path := range []string{"/?q=a", "/v1/servers?q=a", "/v1/servers/{id}", "/v1/publishers/{id}"} {
		for range 61 {
			s.send(http.MethodGet, s.examples.Replace(path), nil)
		}
		if got := s.send(http.MethodGet, "/v1/servers?network_version=39", nil); got != http.StatusOK {
			t.Errorf("after polling %s, the game got %d", path, got)
		}
	}
}

func TestMadeUpAdminTokensCostFewReadsAndLockNoAdminOut(t *testing.T) {
	s := newSite(t)
	links := sessions.New(s.Store, s.Now)
	url, err := links.NewLink(t.Context(), mastertest.Admin, s.Settings.PublicURL)
	s.Check(err)
	link := sessions.Token(url[strings.LastIndex(url, "=")+1:])
	session, err := links.SignIn(t.Context(), link, sessions.Browser{})
	s.Check(err)
	cookie := func(token sessions.Token) http.Header {
		return http.Header{"Cookie": {"opence_admin_" + string(s.KeyID()) + "=" + string(token)}}
	}
	wantSignedIn := func() {
		if got := s.send(http.MethodGet, "/admin", cookie(session)); got != http.StatusOK {
			t.Fatalf("the admin got %d", got)
		}
	}
	wantSignedIn()
	// The link has been used, so it has a token's form and opens nothing.
	for path, header := range map[string]http.Header{"/admin/login?token=" + string(link): nil, "/admin": cookie(link)} {
		s.Clock.Advance(time.Minute)
		s.reads()
		last := 0
		for range 200 {
			last = s.send(http.MethodGet, path, header)
		}
		// The limit, the request that passes it, and one reading of all links and of all sessions.
		if reads := s.reads(); last != http.StatusTooManyRequests || reads > 60+1+2 {
			t.Errorf("200 requests for %s cost %d reads, and the last got %d", path, reads, last)
		}
		wantSignedIn()
	}
}
