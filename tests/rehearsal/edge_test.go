//go:build full

package rehearsal_test

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

func TestThroughTheEdge(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	s.BuildFunctions("list")
	send := func(t *testing.T, base, method, target string) client.Answer {
		t.Helper()
		c := s.Client(protocol.SecretKey{})
		c.Master.URL = base
		r, err := c.Request(t.Context(), method, target, nil)
		var answer client.Answer
		if err == nil {
			answer, err = c.Do(r)
		}
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
	hit := func(a client.Answer) bool { return a.Header.Get("X-Cache") == "Hit from cloudfront" }

	t.Run("a query that the list doesn't read shares its cached copy", func(t *testing.T) {
		blackbox.Eventually(t, "the list comes from the cache", func() bool {
			return hit(send(t, s.URL, http.MethodGet, "/v1/servers?unread="+rand.Text()))
		})
	})

	t.Run("the list is served by plain HTTP too", func(t *testing.T) {
		if err := s.Client(protocol.SecretKey{}).Verify(send(t, s.PlainURL, http.MethodGet, "/v1/servers")); err != nil {
			t.Error(err)
		}
	})

	t.Run("refusals are the master's own, and are not cached", func(t *testing.T) {
		for _, c := range []struct {
			method, target string
			want           protocol.Code
		}{
			{http.MethodPost, "/v1/applications", protocol.CodeApplicationsByDiscord},
			{http.MethodGet, "/v1/nothing", protocol.CodeNotFound},
			{http.MethodGet, "/v1/servers/0123456789abcdef", protocol.CodeNotFound},
			{http.MethodGet, "/v1/publishers/p_nobody", protocol.CodeNotFound},
			{http.MethodGet, "/v1/publishers", protocol.CodeBadSignature},
			{http.MethodGet, "/v1/servers?dedicated=maybe", protocol.CodeSchema},
			{http.MethodDelete, "/v1/servers/0123456789abcdef", protocol.CodeBadSignature},
		} {
			send(t, s.URL, c.method, c.target)
			if again := send(t, s.URL, c.method, c.target); protocol.CodeOf(again.Err()) != c.want || hit(again) {
				t.Errorf("%s %s: want %s from the origin, got %d %s", c.method, c.target, c.want, again.Status, again.Body)
			}
		}
	})
}
