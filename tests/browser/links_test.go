//go:build full

package browser_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/browser"
)

func TestAPlayerLinksUnlinksAndDeletesWithoutScripts(t *testing.T) {
	discord := discordtest.New(t)
	m := blackbox.New(t, blackbox.SQLite, append(discord.LinkSettings(), "LOG_LEVEL=debug", "LINK_MIN_ACCOUNT_DAYS=7")...)
	serve := m.Serve()
	game := m.Client(protocol.GenerateKey())
	wantPass := func(code protocol.Code) {
		t.Helper()
		if pass, err := game.Pass(t.Context()); protocol.CodeOf(err) != code || err == nil && pass.Name != "nelly" {
			t.Fatalf("got %+v, %v; want %q", pass, err, code)
		}
	}

	b := browser.Start(t)
	b.WithoutScripts()
	target, code := mastertest.LinkURL(game)
	if status := b.Open(target); status != http.StatusOK || b.Text("#code") != code {
		t.Fatalf("got %d, and not the code %s:\n%s", status, code, b.Text("main"))
	}
	b.CheckLayout("link-confirm")
	b.Click("#continue")
	wantPass(protocol.CodeNotLinked)
	clickAndWant(t, b, "#authorize", http.StatusOK, "linked to nelly")
	b.CheckLayout("link-done")
	wantPass("")
	if status := b.Open(b.URL()); status != http.StatusBadRequest || browser.Eval[string](b, "document.cookie") != "" {
		t.Errorf("the callback, used again, got %d; or scripts can read the cookie", status)
	}
	b.CheckLayout("link-stopped")

	spare := protocol.GenerateKey().Public()
	m.Must("add-link", spare.String(), discordtest.Nelly.ID, "nelly")
	b.Open(m.URL + "/link/manage")
	b.CheckLayout("link-sign-in")
	b.Click("#continue")
	clickAndWant(t, b, "#authorize", http.StatusOK, string(spare.ID()))
	b.Press("summary")
	b.CheckLayout("link-manage")
	clickAndWant(t, b, `[value="`+string(spare.ID())+`"]`, http.StatusOK, "not linked any more")
	wantPass("")
	b.Press("summary")
	clickAndWant(t, b, "#delete", http.StatusOK, "Your data is deleted")
	wantPass(protocol.CodeNotLinked)

	tokens := discord.Tokens()
	if len(tokens) != 2 || slices.ContainsFunc(tokens, func(token string) bool {
		return strings.Contains(serve.Output(), token)
	}) {
		t.Errorf("of the tokens %v, the log has:\n%s", tokens, serve.Output())
	}
}

func TestAPlayerDeletesTheirRequestForDirectMessages(t *testing.T) {
	discord := discordtest.New(t)
	m := blackbox.New(t, blackbox.SQLite, slices.Concat(discord.Settings(), discord.LinkSettings())...)
	m.Serve()
	discord.SetEndpoint(m.URL + "/discord/interactions")
	player := discord.Join("pia")
	player.Run("notify start", discordtest.Number("players", 12))
	discord.SignIn(discordtest.Account{ID: player.ID, Username: player.Name})

	b := browser.Start(t)
	b.Open(m.URL + "/privacy")
	b.CheckLayout("privacy-with-bot")
	b.Open(m.URL + "/link/manage")
	b.Click("#continue")
	clickAndWant(t, b, "#authorize", http.StatusOK, "players reaches 12")
	b.Press("summary")
	b.CheckLayout("link-manage-alert")
	clickAndWant(t, b, "#delete", http.StatusOK, "Your data is deleted")
	if status := player.Run("status").Text(); strings.Contains(status, "You get a direct message") {
		t.Errorf("/status says: %s", status)
	}
}

func TestAnAdminRunsTheNetlistAndTheLinks(t *testing.T) {
	sources := netlisttest.New(t)
	m := blackbox.New(t, blackbox.SQLite, sources.Settings()...)
	m.Must("build-netlist")
	sources.Set(netlisttest.Tor, "<html>")
	m.Run("build-netlist")
	for _, account := range [][2]string{{"80351110224678912", "nelly"}, {"80351110224678912", "nelly"},
		{"1175928847299117063", strings.Repeat("w", 32)}} {
		m.Must("add-link", protocol.GenerateKey().Public().String(), account[0], account[1])
	}
	m.Serve()
	b := browser.Start(t)
	b.Open(m.Find(`^(http\S+)\n$`, "login", "--name", "Sam", "--url", m.URL))
	b.Click("main button")

	clickAndWant(t, b, `.tabs a[href$="/netlist"]`, http.StatusOK, "It is a web page")
	b.Type(`[action$="/set"] [name=target]`, "45.0.0.0/12")
	b.Type("[name=note]", "A university, where players live")
	clickAndWant(t, b, "[value=allow]", http.StatusOK, "A build is held")
	b.Type("[name=address]", "45.1.2.3")
	clickAndWant(t, b, "[role=search] button", http.StatusOK, "AS64502")
	b.CheckLayout("admin-netlist")
	clickAndWant(t, b, `[action*="/netlist/publish"] button`, http.StatusOK, "Published the held build")
	list, err := m.Client(protocol.SecretKey{}).Netlist(t.Context())
	if err != nil || netlisttest.Format(list) != "1.0.0.0/24 5.0.0.0/16 185.220.101.7" {
		t.Errorf("got %v, %v", list, err)
	}

	clickAndWant(t, b, `.tabs a[href$="/links"]`, http.StatusOK, "nelly")
	b.Press("tbody summary")
	b.Type("details[open] [name=reason]", "Evading a ban on three servers; appeal in the help channel")
	clickAndWant(t, b, "details[open] button", http.StatusOK, "Revoked Discord account 1175928847299117063")
	b.Press("tbody summary")
	b.CheckLayout("admin-links")
	clickAndWant(t, b, `[action$="/lift"] button`, http.StatusOK, "Lifted the revocation")
}
