//go:build full

package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/admin"
	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/sessions"
	"github.com/opence-serverless/master/tests/browser"
)

var adminSam = audit.Actor{Via: audit.Discord, Name: "sam", DiscordID: "412345678901234567"}

// adminSite serves a master whose clock stands still, and returns a sign-in link and the admin pages' URL.
func adminSite(t *testing.T, settings ...string) (m *mastertest.Master, link func() string, home string) {
	m = mastertest.New(t, settings...)
	m.Serve(routes.Publish, publish.New)
	m.Serve(routes.Pages, pages.New)
	m.Serve(routes.Admin, admin.New)
	server := httptest.NewServer(m.Router)
	t.Cleanup(server.Close)
	return m, func() string {
		link, err := sessions.New(m.Store, m.Now).NewLink(t.Context(), adminSam, server.URL)
		m.Check(err)
		return link
	}, server.URL + "/admin"
}

func checkAdminPage(t *testing.T, b *browser.Browser, name, url string) {
	t.Helper()
	if status := b.Open(url); status != http.StatusOK {
		t.Fatalf("%s has status %d", url, status)
	}
	b.CheckLayout("admin-" + name)
}

func checkAdminTabs(t *testing.T, b *browser.Browser, state string) {
	t.Helper()
	tabs := browser.Eval[[]string](b, `[...document.querySelectorAll(".tabs a")].map(a => a.href)`)
	if len(tabs) < 8 {
		t.Fatalf("the tabs are %v", tabs)
	}
	for _, tab := range tabs {
		checkAdminPage(t, b, state+"-"+path.Base(tab), tab)
	}
}

func TestEmptyAdminPagesFitEveryScreen(t *testing.T) {
	_, link, home := adminSite(t)
	b := browser.Start(t)
	checkAdminPage(t, b, "login", home+"/login")
	checkAdminPage(t, b, "link", link())
	b.Click("main button")
	checkAdminTabs(t, b, "empty")
	b.Open(home + "/publishers/p_none")
	b.CheckLayout("admin-not-found")
}

func TestAdminPagesWith512ServersFitEveryScreen(t *testing.T) {
	good, failing := protocol.GenerateKey().Public(), protocol.GenerateKey().Public()
	m, link, home := adminSite(t, "PUBLISH_RATE=100000", "REQUIRE_PROOF=false",
		fmt.Sprintf("PEERS=https://master.example.org %s,https://halo.example.net/master %s", good, failing))
	application := adminApplications(m)
	operator, game := adminServers(m)
	now := m.Now().Unix()
	for id, history := range map[protocol.KeyID]peers.History{
		good.ID(): {
			LastSuccess: now - 20, Refused: []peers.Refusal{
				{Publisher: "p_kz3c5lb2xvq7mdpa", Reason: "its key is another publisher's", At: now - 4000},
			},
		},
		failing.ID(): {
			LastSuccess: now - 9000, FailingSince: now - 8940, LastErrorAt: now - 20, LastError: "it answered not_a_peer",
		},
	} {
		record := store.Absent[peers.History](store.PeerStatus.Key(string(id)))
		record.Value = history
		m.Check(m.Store.Commit(t.Context(), record.Put()))
	}
	for _, name := range []string{health.Prober, routes.Upkeep.Name, routes.PeerSync.Name} {
		m.Check(health.Beat(t.Context(), m.Store, m.Now().Add(-20*time.Second), name, time.Minute, ""))
	}

	b := browser.Start(t)
	b.Open(link())
	b.Click("main button")
	checkAdminTabs(t, b, "full")
	checkAdminPage(t, b, "application", home+"/applications/"+string(application))
	publisher := home + "/publishers/" + string(operator.ID)
	checkAdminPage(t, b, "server", publisher+"/servers/"+string(game.ID()))
	clickAndWant(t, b, `[action$="/hide"] button`, http.StatusOK, "is hidden")
	b.CheckLayout("admin-outcome")
	checkAdminPage(t, b, "publisher", publisher)
	b.Type(`[action$="/revoke-key"] [name=reason]`, "It was posted in a public channel")
	clickAndWant(t, b, `[action$="/revoke-key"] button`, http.StatusOK, "can't be undone")
	b.CheckLayout("admin-confirm")
	_, err := m.Registry.Suspend(t.Context(), adminSam, operator.ID, "Fake player counts", 0)
	m.Check(err)
	clickAndWant(t, b, `[action$="/revoke-key"] button`, http.StatusConflict, "has changed since")
	b.CheckLayout("admin-stale")
}

// adminApplications files a denied application and then another of its applicant's, which it returns.
func adminApplications(m *mastertest.Master) protocol.ApplicationID {
	form := applications.Form{
		Name: "Sidewinder Social Club", Key: protocol.GenerateKey().Public(), Servers: 6, Region: "eu",
		Note:    "We run CTF on Fridays.\nhttps://example.org/" + strings.Repeat("long", 60),
		Contact: registry.Contact{DiscordID: "498765432109876543", DiscordName: "kim_the_warthog_driver"},
	}
	first, err := m.Applications.Apply(m.T.Context(), mastertest.Admin, form)
	m.Check(err)
	_, err = m.Applications.Deny(m.T.Context(), adminSam, first.ID, "Please prove your key")
	m.Check(err)
	m.Clock.Advance(3 * time.Hour)
	second, err := m.Applications.Apply(m.T.Context(), mastertest.Admin, form)
	m.Check(err)
	return second.ID
}

// adminServers publishes 512 servers in every state, and returns a silent one with its operator.
func adminServers(m *mastertest.Master) (mastertest.Operator, *gamesim.Game) {
	ctx := m.T.Context()
	check := func(_ audit.Outcome, err error) { m.Check(err) }
	names := []string{"Blood Gulch Regulars", "Night Owls", strings.Repeat("W", 28), "Team Slayer Europe"}
	var operators []mastertest.Operator
	var games []*gamesim.Game
	for p := range 64 {
		o := m.Approved(9)
		check(m.Registry.Rename(ctx, adminSam, o.ID, fmt.Sprintf("%s %02d", names[p%len(names)], p)))
		operators, m.From = append(operators, o), netip.AddrFrom4([4]byte{93, 184, 216, byte(100 + p)})
		for i := range 8 {
			game := o.Game(protocol.Instance(fmt.Sprint("game-", i)))
			game.Region, game.Port = "eu", uint16(2302+i)
			game.Change(func(l *protocol.Listing) {
				l.Name, l.Players = fmt.Sprintf("%s #%d", names[(p+i)%len(names)], i), uint8((p+3*i)%17)
			})
			games = append(games, game)
		}
	}
	const silent = 2
	for _, game := range games[silent:] {
		_, err := game.Publish(ctx)
		m.Check(err)
	}
	m.Probe(true)
	for _, game := range games[:silent] {
		_, err := game.Publish(ctx)
		m.Check(err)
	}
	m.Probe(false)
	check(m.Servers.SetTrusted(ctx, adminSam, m.Ref(games[1].ID()), true))
	check(m.Servers.Hide(ctx, adminSam, m.Ref(games[2].ID()), "Offensive name", 0))
	check(m.Registry.Suspend(ctx, adminSam, operators[4].ID, "Fake player counts", 0))
	_, err := games[3].Close(ctx)
	m.Check(err)
	copied := operators[1].Game("copy")
	copied.Host = games[4].Host
	_, err = copied.Publish(ctx)
	m.Want(protocol.CodeListingTaken, err)
	return operators[0], games[0]
}
