package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/tests/blackbox"
)

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, "PUBLISH_MIN_INTERVAL=0")
		m.Serve()
		_, key := m.Publisher()
		_, stranger := m.Publisher()
		c, ctx := m.Client(key), t.Context()
		game := blackbox.Game(t, c, "main")
		path, taken := "/v1/servers/"+string(game.ID()), publishRequest(t, game, game.Next())
		wantAnswer(t, must(c.Do(taken)), 202)
		blackbox.AwaitListed(t, game)
		state := func() string {
			return fmt.Sprint(must(client.Decode[protocol.List](must(c.Get(ctx, "/v1/servers")))).Servers,
				m.Must("audit", "--json"))
		}
		before := state()
		edited := func(edit func(*protocol.Publish)) client.Answer {
			p := game.Next()
			edit(&p)
			return send(t, game, p)
		}
		as := func(edit func(*client.Client)) client.Answer {
			other := m.Client(key)
			edit(other)
			return must(other.Signed(ctx, http.MethodPut, path, must(protocol.Marshal(game.Next()))))
		}

		forwarded := publishRequest(t, game, game.Next())
		forwarded.Header.Set("X-Forwarded-For", "8.8.8.8")
		wantRefusal(t, must(c.Do(forwarded)), 403, "tls_required", "MASTER_TRUSTED_PROXIES")
		wantRefusal(t, must(c.Signed(ctx, http.MethodPut, path, bytes.Repeat([]byte(" "), protocol.MaxBody+1))), 413,
			"too_large")
		wantRefusal(t, must(c.Do(must(c.Request(ctx, http.MethodPut, path, []byte("{}"))))), 401, "bad_signature")
		wantRefusal(t, as(func(c *client.Client) { c.Master.Key = key.Public() }), 401, "bad_signature")
		wantRefusal(t, as(func(c *client.Client) {
			c.Now = func() time.Time { return time.Now().Add(-time.Hour) }
		}), 401, "clock")
		wantRefusal(t, as(func(c *client.Client) { c.Key = protocol.GenerateKey() }), 403, "unknown_key")
		taken.Body = must(taken.GetBody())
		wantRefusal(t, must(c.Do(taken)), 401, "replay")
		wantRefusal(t, must(c.Signed(ctx, http.MethodPut, path, bytes.Repeat([]byte(" "), protocol.MaxBody))), 400,
			"schema")
		wantRefusal(t, edited(func(p *protocol.Publish) { p.Region = "a.b" }), 400, "schema", `"field":"region"`,
			"server.region")
		wantRefusal(t, edited(func(p *protocol.Publish) {
			p.Address = netip.MustParseAddrPort("0.0.0.0:2302")
		}), 400, "schema", `"field":"address"`)
		for _, id := range []string{"0000000000000000", "nonsense", strings.Repeat("a", 2000)} {
			wantRefusal(t, must(c.Signed(ctx, http.MethodPut, "/v1/servers/"+id, must(protocol.Marshal(game.Next())))),
				400, "server_id")
			wantRefusal(t, must(c.Signed(ctx, http.MethodDelete, "/v1/servers/"+id, nil)), 404, "not_found")
			wantRefusal(t, must(c.Get(ctx, "/v1/servers/"+id)), 404, "not_found")
			wantRefusal(t, must(c.Get(ctx, "/v1/publishers/p_"+id)), 404, "not_found")
		}
		wantRefusal(t, edited(func(p *protocol.Publish) { p.Listing[62]++ }), 400, "listing")
		wantRefusal(t, edited(func(p *protocol.Publish) { p.Listing = p.Listing[:100] }), 400, "listing")
		wantRefusal(t, must(m.Client(stranger).Signed(ctx, http.MethodDelete, path, nil)), 404, "not_found")
		wantRefusal(t, send(t, gamesim.NewGame(m.Client(stranger), "copy"), game.Next()), 403, "listing_taken")
		wantRefusal(t, must(c.Signed(ctx, http.MethodPost, "/v1/keys",
			fmt.Appendf(nil, `{"public_key":%q}`, stranger.Public()))), 409, "key_exists")
		wantRefusal(t, must(c.Signed(ctx, http.MethodPost, "/v1/keys", []byte(`{"public_key":1}`))), 400, "schema",
			`"field":"public_key"`)
		wantRefusal(t, must(c.Signed(ctx, http.MethodPost, "/v1/applications", []byte(`{}`))), 410,
			"applications_by_discord")
		wantRefusal(t, must(c.Get(ctx, "/v1/servers?dedicated=yes")), 400, "schema", `"field":"dedicated"`)
		wantRefusal(t, must(c.Get(ctx, "/v1/nothing")), 404, "not_found")

		if after := state(); after != before {
			t.Errorf("before: %s\nafter: %s", before, after)
		}
	})
}

func TestEachStandingHasItsRefusal(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, "PROBE=off")
		m.Serve()
		key := protocol.GenerateKey()
		game := gamesim.NewGame(m.Client(key), "main")
		m.Must("deny", m.Apply(key), "--reason", "-1 for the name")
		wantRefusal(t, publish(t, game), 403, "application_denied", "-1 for the name")

		publisher := m.Approve(m.Apply(key))
		wantAnswer(t, publish(t, game), 200, `"listed":true`, `"probe":"off"`)
		m.Must("suspend", "--reason", "spam", publisher)
		wantRefusal(t, publish(t, game), 403, "publisher_suspended", "spam")
		wantAnswer(t, must(game.Client.Signed(t.Context(), http.MethodDelete, "/v1/servers/"+string(game.ID()), nil)),
			200, `"closed":true`)
		m.Must("revoke", publisher)
		wantRefusal(t, publish(t, game), 403, "publisher_revoked")
		m.Must("revoke", string(key.Public().ID()))
		wantRefusal(t, publish(t, game), 403, "key_revoked")
		m.Find(publisher+` +revoked`, "list-publishers")
	})
}

func TestEachLimitHasItsRefusal(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, "PROBE=off", "PUBLISH_MIN_INTERVAL=30")
		m.Serve()
		publisher, key := m.Publisher("--quota", "1")
		c := m.Client(key)
		game := gamesim.NewGame(c, "main")
		wantAnswer(t, publish(t, game), 200)
		wantAnswer(t, publish(t, game), 200)
		third := publish(t, game)
		wantRefusal(t, third, 429, "rate_limited")
		if third.Header.Get("Retry-After") == "" {
			t.Error("there is no Retry-After")
		}
		wantRefusal(t, publish(t, gamesim.NewGame(c, "other")), 403, "quota_exceeded")

		var spare protocol.SecretKey
		for range protocol.MaxActiveKeys - 1 {
			spare = protocol.GenerateKey()
			m.Must("add-key", publisher, spare.Public().String())
		}
		wantRefusal(t, must(c.Signed(t.Context(), http.MethodPost, "/v1/keys",
			fmt.Appendf(nil, `{"public_key":%q}`, protocol.GenerateKey().Public()))), 403, "too_many_keys")
		wantRefusal(t, publish(t, gamesim.NewGame(m.Client(spare), "main")), 403, "instance_taken")

		for i := range 17 {
			m.Must("hide", string(game.ID()))
			must(game.Close(t.Context()))
			game = gamesim.NewGame(c, protocol.Instance(fmt.Sprint(i)))
			if i < 16 {
				wantAnswer(t, publish(t, game), 200)
			}
		}
		wantRefusal(t, publish(t, game), 403, "too_many_instances")
		m.Must("quota", publisher, "2")
		wantAnswer(t, publish(t, game), 200)
	})
}

func TestAStoreThatFailsIsInternal(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	m := blackbox.New(t, blackbox.SQLite, "PROBE=off", "DB="+dynamotest.DB)
	m.Environ = append(m.Environ, dynamotest.Environ(dynamotest.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if broken.Load() {
				http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusBadRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	}))...)
	if result := m.Run("serve"); result.Code != 1 || !strings.Contains(result.Stderr, "create-tables") {
		t.Errorf("serve without tables: %+v", result)
	}
	m.Must("create-tables")
	m.Serve()
	_, key := m.Publisher()
	game := gamesim.NewGame(m.Client(key), "main")

	broken.Store(true)
	wantRefusal(t, publish(t, game), 500, "internal")
	wantRefusal(t, must(game.Client.Get(t.Context(), "/v1/servers")), 500, "internal")
	wantRefusal(t, must(game.Client.Get(t.Context(), "/healthz")), 503, "internal")
	if result := m.Run("health", "--url", m.URL); result.Code != 1 {
		t.Errorf("health: %+v", result)
	}
	broken.Store(false)
	wantAnswer(t, publish(t, game), 200, `"listed":true`)
}
