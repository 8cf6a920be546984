//go:build full

package browser_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/tests/browser"
)

func TestAnAdminPagesThroughAndSearchesALargeMaster(t *testing.T) {
	m, link, home := adminSite(t)
	m.AddCrowd(servers.BatchSize + 10)
	m.BuildIndexes()
	m.AddCrowdServers(servers.BatchSize + 10)
	m.Check(m.Status.Survey(t.Context()))
	for i := range 60 {
		player := players.Player{ID: protocol.DiscordID(1000 + i), Name: "nelly"}
		_, err := m.Players().Add(t.Context(), mastertest.Admin, player, protocol.GenerateKey().Public())
		m.Check(err)
	}
	b := browser.Start(t)
	b.WithLatency(200 * time.Millisecond)
	b.Open(link())
	clickAndWant(t, b, "main button", http.StatusOK, "Counted")
	b.CheckLayout("admin-large-overview")

	for _, tab := range []string{"/links", "/applications", "/publishers"} {
		b.Open(home + tab)
		clickAndWant(t, b, "[rel=next]", http.StatusOK, "First page")
		b.CheckLayout("admin-large-" + tab[1:])
	}
	b.Type("[name=q]", "crowd 01005")
	clickAndWant(t, b, "[role=search] button", http.StatusOK, "closest matches")
	b.CheckLayout("admin-large-search")
	clickAndWant(t, b, ".notice a", http.StatusOK, "Crowd 01005")

	b.Open(home + "/servers")
	clickAndWant(t, b, ".notice a", http.StatusOK, "Crowd 01009")
}
