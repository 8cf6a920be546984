package publish_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/routes"
)

type roundTrip func(*http.Request) *http.Response

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

func TestAProxysAddressIsNeverAPublishers(t *testing.T) {
	const public, local = "PUBLIC_URL=https://master.test", "PUBLIC_URL=http://127.0.0.1:8090"
	for _, c := range []struct {
		what, url, trusted, peer, forwardedFor string
		oldHTTP                                bool
		observed, logged                       string // observed is "" for a refusal
	}{
		{what: "no proxy", url: local, peer: "127.0.0.1", observed: "127.0.0.1"},
		{what: "a good proxy", url: public, trusted: "127.0.0.1", peer: "127.0.0.1", forwardedFor: "8.8.8.8",
			observed: "8.8.8.8"},
		{what: "named, with no header", url: public, trusted: "127.0.0.1", peer: "127.0.0.1", logged: "own address"},
		{what: "named, behind another", url: public, trusted: "127.0.0.1", peer: "127.0.0.1", forwardedFor: "127.0.0.1",
			logged: "own address"},
		{what: "named and public", url: public, trusted: "9.9.9.9", peer: "9.9.9.9", forwardedFor: "9.9.9.9",
			logged: "hides its callers"},
		{what: "unnamed, with headers", url: public, peer: "127.0.0.1", forwardedFor: "8.8.8.8", logged: "hides its callers"},
		{what: "unnamed, by HTTP/1.0", url: local, peer: "127.0.0.1", oldHTTP: true, logged: "hides its callers"},
		{what: "unnamed, with no sign", url: public, peer: "127.0.0.1", observed: "127.0.0.1", logged: "if it came through"},
		{what: "a stranger's header", url: public, peer: "8.8.8.8", forwardedFor: "1.1.1.1"},
	} {
		t.Run(c.what, func(t *testing.T) {
			m := mastertest.New(t, c.url, "TRUSTED_PROXIES="+c.trusted)
			m.Serve(routes.Publish, publish.New)
			game := m.Approved(0).Game("main")
			via(game.Client, m, func(r *http.Request) {
				r.RemoteAddr = c.peer + ":40000"
				if c.oldHTTP {
					r.ProtoMinor = 0
				}
				if c.forwardedFor != "" {
					r.Header.Set("X-Forwarded-For", c.forwardedFor)
					r.Header.Set("X-Forwarded-Proto", "https")
				}
			})
			for range 2 {
				answer, err := game.Publish(t.Context())
				if c.observed == "" && (err == nil || !strings.Contains(err.Error(), "MASTER_TRUSTED_PROXIES")) ||
					c.observed != "" && answer.ObservedAddress.String() != c.observed {
					t.Errorf("seen at %s: %s %v", answer.ObservedAddress, protocol.CodeOf(err), err)
				}
			}
			log := m.Logged.String()
			if strings.Count(log, "MASTER_TRUSTED_PROXIES") != min(len(c.logged), 1) || !strings.Contains(log, c.logged) {
				t.Errorf("want %q once in the log, or if that is empty, no warning:\n%s", c.logged, log)
			}
		})
	}
}

// via sends c's requests to m by plain HTTP, as a proxy that makes the given change would.
func via(c *client.Client, m *mastertest.Master, change func(*http.Request)) {
	c.HTTP.Transport = roundTrip(func(r *http.Request) *http.Response {
		received := httptest.NewRequestWithContext(r.Context(), r.Method, "http://127.0.0.1:8090"+r.URL.Path, r.Body)
		received.Header = r.Header.Clone()
		change(received)
		recorder := httptest.NewRecorder()
		m.Router.ServeHTTP(recorder, received)
		return recorder.Result()
	})
}
