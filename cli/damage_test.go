package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// TestADamagedItemOfAnyKindCostsOnlyItsOwnRow adds an unreadable item of every kind, and damages all that
// one publisher has. Every page and job must still work, and so must the other publisher.
func TestADamagedItemOfAnyKindCostsOnlyItsOwnRow(t *testing.T) {
	for _, junk := range []string{"\xff{", `"text"`} {
		t.Run(fmt.Sprintf("%q", junk), func(t *testing.T) {
			m, ctx := mastertest.New(t, "PUBLISH_MIN_INTERVAL=0"), t.Context()
			upkeep := m.Serve(routes.Upkeep, functions[routes.Upkeep.Name]).Job
			for _, row := range routes.All() {
				m.Serve(row, functions[row.Name])
			}
			publish := func(o mastertest.Operator, instance protocol.Instance) {
				t.Helper()
				_, err := o.Game(instance).Publish(ctx)
				m.Check(err)
				m.Probe(true)
			}
			damage := func(it store.Item) { m.Check(m.Memory.Commit(ctx, it.Replace([]byte(junk), 0))) }

			publish(m.Approved(0), "damaged")
			m.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "7"})
			_, err := m.Players().Add(ctx, mastertest.Admin, players.Player{ID: 8, Name: "n"}, protocol.GenerateKey().Public())
			m.Check(err)
			for _, it := range m.Memory.Items(store.Registry) {
				damage(it)
			}
			good := m.Approved(0)
			publish(good, "first")
			m.Check(upkeep(ctx))
			for _, it := range m.Memory.Items(store.Live) {
				if it.Exists() {
					damage(it)
				}
			}
			damage(store.Item{Key: namerules.RulesKey})
			damage(store.Item{Key: namerules.RevisionKey})
			for _, kind := range append(store.Registry.Kinds(), store.Live.Kinds()...) {
				damage(store.Item{Key: kind.Key("damaged")})
			}

			publish(good, "second")
			m.Check(upkeep(ctx))
			shared, err := m.Registry.Share(ctx, 0)
			m.Check(err)
			if len(shared) != 1 || len(m.Listed()) != 1 {
				t.Errorf("peers are told %+v, and the list has %+v", shared, m.Listed())
			}
			browser := signedIn(m)
			for _, path := range []string{"/", "/metrics", "/v1/servers", "/v1/probes/status", "/privacy"} {
				response := httptest.NewRecorder()
				m.Router.ServeHTTP(response, httptest.NewRequestWithContext(ctx, "GET", m.Settings.PublicURL+path, nil))
				if response.Code != http.StatusOK {
					t.Errorf("%s answers %d", path, response.Code)
				}
			}
			for _, page := range []string{"", "/applications", "/publishers", "/audit", "/links", "/sessions"} {
				browser.Open("/admin"+page).Want(http.StatusOK, "damaged")
			}
			for _, page := range []string{"/servers", "/peers", "/netlist", "/publishers/" + string(good.ID)} {
				browser.Open("/admin" + page).Want(http.StatusOK)
			}
		})
	}
}

func signedIn(m *mastertest.Master) *htmltest.Browser {
	browser := htmltest.NewBrowser(m.T, htmltest.RequireNoStore(m.T, m.Client(protocol.SecretKey{}).HTTP.Transport.RoundTrip))
	browser.BaseURL, browser.Log = m.Settings.PublicURL, m.Logged
	browser.FormHeader = http.Header{"Sec-Fetch-Site": {"same-origin"}}
	link, err := sessions.New(m.Store, m.Now).NewLink(m.T.Context(), mastertest.Admin, m.Settings.PublicURL)
	m.Check(err)
	browser.Open(strings.TrimPrefix(link, m.Settings.PublicURL)).Submit("login")
	return browser
}
