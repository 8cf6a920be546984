//go:build full

package browser_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/web/sessions"
	"github.com/opence-serverless/master/tests/browser"
)

// The names in this test were made up by a language model.
func TestAnAdminModeratesByRuleAndForATimeOverASlowLine(t *testing.T) {
	m, _, _ := adminSite(t, "PROBE=false", "PUBLISH_MIN_INTERVAL=0")
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond)
		m.Router.ServeHTTP(w, r)
	}))
	t.Cleanup(slow.Close)
	o := m.Approved(8)
	publish := func(game *gamesim.Game, name string, players uint8) *gamesim.Game {
		game.Change(func(l *protocol.Listing) { l.Name, l.Players = name, players })
		_, err := game.Publish(t.Context())
		m.Check(err)
		return game
	}
	toad := publish(publish(o.Game("one"), "Lily Pond", 2), "T04D Hall", 2)
	publish(o.Game("two"), "t04d hall", 4)
	publish(o.Game("three"), "Toadstool Valley", 6)
	publish(o.Game("four"), "Biggest Server", 255)
	wantListed := func(count int) {
		t.Helper()
		if got := len(m.Listed()); got != count {
			t.Fatalf("%d servers are listed, want %d", got, count)
		}
	}

	link, err := sessions.New(m.Store, m.Now).NewLink(t.Context(), adminSam, slow.URL)
	m.Check(err)
	b := browser.Start(t)
	b.Open(slow.URL)
	b.CheckLayout("list-not-counted")
	b.Open(link)
	clickAndWant(t, b, "main button", http.StatusOK, "1 server with impossible numbers")
	publisher := slow.URL + "/admin/publishers/" + string(o.ID)
	server := publisher + "/servers/" + string(toad.ID())
	checkAdminPage(t, b, "hide-form", server)

	clickAndWant(t, b, `[action$="/hide"] a[href*="name-rules"]`, http.StatusOK, "No rules")
	b.Type("textarea", "toad\nnewt\n"+strings.Repeat("W", 64))
	b.Type("[name=reason]", "No toads, please")
	clickAndWant(t, b, `[action$="/add"] button`, http.StatusOK, "2 live servers")
	b.CheckLayout("admin-rule-preview")
	wantListed(4)
	clickAndWant(t, b, `[action$="/add"] button`, http.StatusOK, "Blocked")
	b.CheckLayout("admin-rules")
	wantListed(2)
	clickAndWant(t, b, `[aria-label="Remove the rule for toad"]`, http.StatusOK, "Removed the rule")
	wantListed(4)

	b.Open(server)
	b.Type("[name=length]", "12h")
	clickAndWant(t, b, `[action$="/hide"] button`, http.StatusOK, "ends by itself")
	wantListed(2)
	b.Open(publisher)
	b.Type("[name=note]", "Warned in Discord about names, and promised to stop.")
	clickAndWant(t, b, `[action$="/add-note"] button`, http.StatusOK, "promised to stop")
	b.CheckLayout("admin-notes")
}
