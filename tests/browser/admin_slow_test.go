//go:build full

package browser_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/peersync"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/tests/browser"
)

// slowAdmin is a signed-in admin's browser, on a line with 200 ms of latency.
type slowAdmin struct {
	*browser.Browser
	t    *testing.T
	m    *mastertest.Master
	link func() string
	home string
}

func newSlowAdmin(t *testing.T, settings ...string) slowAdmin {
	m, link, home := adminSite(t, append(settings, "PROBE=false", "PUBLISH_RATE=100000")...)
	a := slowAdmin{Browser: browser.Start(t), t: t, m: m, link: link, home: home}
	a.WithLatency(200 * time.Millisecond)
	a.signIn()
	return a
}

func (a slowAdmin) signIn() {
	a.t.Helper()
	a.Open(a.link())
	clickAndWant(a.t, a.Browser, "main button", http.StatusOK, "Overview")
}

// read opens an admin page that must have the given phrases, and returns its text.
func (a slowAdmin) read(page string, phrases ...string) string {
	a.t.Helper()
	a.Open(a.home + page)
	text := a.Text("main")
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			a.t.Fatalf("%q lacks %q:\n%s", page, phrase, text)
		}
	}
	return text
}

func (a slowAdmin) publish(game *gamesim.Game) error {
	_, err := game.Publish(a.t.Context())
	return err
}

func TestOverASlowLineASecondSignInEndsTheFirstAndSigningOutNeedsNoDiscord(t *testing.T) {
	discord := discordtest.New(t)
	discord.SetMember(adminSam.DiscordID, discordtest.AdminRole)
	a := newSlowAdmin(t, discord.Settings()...)
	a.signIn()
	a.read("/sessions")
	if sessions := a.Count("tbody tr"); sessions != 1 {
		t.Errorf("there are %d sessions", sessions)
	}
	a.m.Clock.Advance(5 * time.Minute)
	discord.Break("/")
	if status := a.Open(a.home); status != http.StatusServiceUnavailable {
		t.Fatalf("while Discord is down, the status is %d", status)
	}
	clickAndWant(t, a.Browser, `[action$="/sign-out"] button`, http.StatusOK, "You are signed out")
}

func TestOverASlowLineAStaleFormReplacesNoRuleOrReason(t *testing.T) {
	a := newSlowAdmin(t, netlisttest.New(t).Settings()...)
	rival := a
	rival.Browser = browser.Start(t)
	rival.signIn()

	for _, admin := range []slowAdmin{a, rival} {
		admin.read("/netlist")
		admin.Type(`[action$="/set"] [name=target]`, "45.10.3.0/24")
	}
	rival.Type("[name=note]", "Our own hosts")
	clickAndWant(t, rival.Browser, "[value=allow]", http.StatusOK, "Allowed")
	clickAndWant(t, a.Browser, "[value=block]", http.StatusConflict, "Our own hosts")

	for reason, admin := range map[string]slowAdmin{"Rude": a, "Cheating": rival} {
		admin.read("/links")
		admin.Type("#revoke-by-id [name=discord_id]", "78")
		admin.Type("#revoke-by-id [name=reason]", reason)
	}
	clickAndWant(t, rival.Browser, "#revoke-by-id button", http.StatusOK, "Revoked Discord account 78")
	clickAndWant(t, a.Browser, "#revoke-by-id button", http.StatusConflict, "Cheating")
}

func TestOverASlowLineARefusedServerIsNamedAndHidingTheCopyEndsItsDispute(t *testing.T) {
	a := newSlowAdmin(t)
	copied, host := a.m.Approved(0).Game("copy"), a.m.Approved(0).Game("host")
	host.Host = copied.Host
	a.m.Check(a.publish(copied))
	a.m.Want(protocol.CodeListingTaken, a.publish(host))
	a.read("", "over a host key")
	a.read("/servers?q=simulated+host", "Simulated host", a.m.From.String())

	a.read("/servers?q=simulated+copy")
	a.Click("tbody strong a")
	clickAndWant(t, a.Browser, `[action*="/hide"] button`, http.StatusOK, "is hidden")
	a.m.Clock.Advance(30 * time.Second)
	a.m.Check(a.publish(host))
	a.m.Want(protocol.CodeListingTaken, a.publish(copied))
	if text := a.read("", "Overview"); strings.Contains(text, "over a host key") {
		t.Errorf("the dispute is open again:\n%s", text)
	}
}

func TestOverASlowLineAFullListAndAFailingPeerAreExplainedAndSortingIgnoresCase(t *testing.T) {
	a := newSlowAdmin(t, "PEERS=http://127.0.0.1:1 "+protocol.GenerateKey().Public().String())
	for _, name := range []string{"Zebra", "apple"} {
		operator := a.m.Approved(300)
		_, err := a.m.Registry.Rename(t.Context(), adminSam, operator.ID, name)
		a.m.Check(err)
		a.m.Check(a.publish(operator.Game("first")))
	}
	if text := a.read("/servers", "apple", "Zebra"); strings.Index(text, "apple") > strings.Index(text, "Zebra") {
		t.Errorf("got %s", text)
	}

	large := a.m.Approved(600)
	for i := range 529 {
		a.m.Check(a.publish(large.Game(protocol.Instance(fmt.Sprint("game", i)))))
	}
	a.m.Clock.Advance(10 * time.Second)
	a.read("", "The list is full")

	_ = a.m.Serve(routes.PeerSync, peersync.New).Job(t.Context()) // the page must show its failure
	a.read("/peers", "no connection could be made")
}
