//go:build full

package rehearsal_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/lambda"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/rehearsal/account"
)

// withoutTask leaves out the prober, so that only the test's own requests cause calls to AWS.
var withoutTask = []string{"prober_task = false"}

func TestWithoutTheOriginSecretNoFunctionCallsStorage(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{
		Stack: withoutTask, Secrets: map[config.Name]string{ssm.OriginSecret: "new,old"},
	})
	urls := s.FunctionURLs()
	send := func(row, path, secret string) (status, calls int) {
		r, w := httptest.NewRequest(http.MethodGet, "https://"+urls[row].Domain+path, nil), httptest.NewRecorder()
		r.Header.Set(lambda.AddressHeader, "127.0.0.1:40000")
		r.Header.Set(lambda.ProtocolHeader, "https")
		if secret != "" {
			r.Header.Set(lambda.OriginHeader, secret)
		}
		before := len(s.Calls())
		urls[row].ServeHTTP(w, r)
		return w.Code, len(s.Calls()) - before
	}
	for _, row := range routes.All() {
		for _, path := range row.Paths {
			for _, secret := range []string{"", "wrong", "new,old"} {
				target := "/" + strings.TrimPrefix(strings.ReplaceAll(path.Pattern, "*", "x"), "/")
				if status, calls := send(row.Name, target, secret); status != http.StatusForbidden || calls > 0 {
					t.Errorf("%s with the secret %q: got %d, after %d calls", target, secret, status, calls)
				}
			}
		}
	}
	// In a rotation both values are right.
	for _, secret := range []string{"new", "old"} {
		if status, calls := send("list", "/v1/servers", secret); status != http.StatusOK || calls == 0 {
			t.Errorf("with the secret %q: got %d, after %d calls", secret, status, calls)
		}
	}
}

func TestBesideAProberAPublishCallsNothingButDynamoDB(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	if err := health.Beat(t.Context(), s.StoreAs(account.Operator), time.Now(), health.Prober, time.Hour, ""); err != nil {
		t.Fatal(err)
	}
	_, key := s.Publisher()
	game := blackbox.Game(t, s.Client(key), "main")
	before := len(s.Calls())
	for _, send := range []func(context.Context) (protocol.PublishAnswer, error){game.Publish, game.Publish, game.Close} {
		if _, err := send(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	calls := s.Calls()[before:]
	for _, call := range calls {
		if call.Caller != "publish" || call.Service != account.DynamoDB {
			t.Errorf("%s called %s %s", call.Caller, call.Service, call.Operation)
		}
	}
	if len(calls) == 0 {
		t.Error("no call was recorded")
	}
}

// allowed makes a call, and reports whether the role let it through.
func allowed(s *rehearsal.Stack, call func() error) bool {
	s.T.Helper()
	err := call()
	refused := len(s.TakeRefused()) > 0
	if (err != nil) != refused {
		s.T.Fatalf("the call ended with %v, and refused is %v", err, refused)
	}
	return !refused
}

var everyKind = slices.Concat(store.Registry.Kinds(), store.Live.Kinds())

// newItem returns an item that doesn't exist.
func newItem(kind store.Kind, shard string) store.Item {
	return store.Item{Key: store.Key{Kind: kind, Shard: shard, Sort: rand.Text()}}
}

func TestThePublishRoleWritesItsOwnKindsAndNothingInTheRegistry(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	// Spelt out, so that widening the row takes a change here too.
	own := []store.Kind{
		store.Server, store.PublisherLock, store.HostKeyLock, store.Refusal,
		store.Nonce, store.Rate, store.Metric, store.ChangeCount, store.ListCopy, store.PastNames,
	}
	ctx, db := t.Context(), s.StoreAs("publish")
	for _, kind := range everyKind {
		put := func() store.Write { return newItem(kind, "").Replace(nil, 0) }
		for way, write := range map[string]func() error{
			"put":            func() error { return db.Commit(ctx, put()) },
			"put in a shard": func() error { return db.Commit(ctx, newItem(kind, "1").Replace(nil, 0)) },
			"delete":         func() error { return db.Commit(ctx, newItem(kind, "").Delete()) },
			"add":            func() error { _, err := db.Add(ctx, newItem(kind, "").Key, 1, 0); return err },
			"put beside its own": func() error {
				return db.Commit(ctx, newItem(store.Server, "").Replace(nil, 0), put())
			},
		} {
			if got := allowed(s, write); got != slices.Contains(own, kind) {
				t.Errorf("%s/%s, %s: allowed is %v", kind.Table, kind.Name, way, got)
			}
		}
	}
}

func TestEachRoleTouchesWhatItsRowNamesAndNoMore(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Master: []string{"DISCORD_GUILD=1", "DISCORD_CHANNEL=2"}})
	s.Prober.Stop() // or it would read the items that this test makes
	roles := map[string]routes.Access{rehearsal.ProberRole: routes.Prober, routes.Ceiling.Name: routes.Ceiling.Access}
	for _, row := range routes.All() {
		roles[row.Name] = row.OnAWS()
	}
	secrets := []config.Name{ssm.OriginSecret, ssm.Settings}
	for _, setting := range config.All() {
		if setting.Secret {
			secrets = append(secrets, setting.Name)
		}
	}
	ctx := t.Context()
	for role, access := range roles {
		db, vault := s.StoreAs(role), s.VaultAs(role)
		for _, kind := range everyKind {
			reads := allowed(s, func() error { _, err := db.Range(ctx, store.Query{Kind: kind}); return err })
			writes := allowed(s, func() error { return db.Commit(ctx, newItem(kind, "").Delete()) })
			if writes != slices.Contains(access.Writes, kind) || reads != (writes || slices.Contains(access.Reads, kind)) {
				t.Errorf("%s on %s: reads is %v, and writes %v", role, kind.Name, reads, writes)
			}
		}
		for _, name := range secrets {
			reads := allowed(s, func() error { _, err := vault.Get(ctx, name); return err })
			writes := allowed(s, func() error { return vault.Put(ctx, name, "x") })
			if writes || reads != slices.Contains(access.Secrets, name) {
				t.Errorf("%s on %s: reads is %v, and writes %v", role, name, reads, writes)
			}
		}
	}
}
