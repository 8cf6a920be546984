//go:build full

package rehearsal_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
	"github.com/opence-serverless/master/tests/rehearsal"
)

func TestTheNetlistAndAPassThroughTheEdge(t *testing.T) {
	t.Parallel()
	sources, discord := netlisttest.New(t), discordtest.New(t)
	// NETLIST is left unset: the netlist is on because linking is.
	settings := slices.DeleteFunc(slices.Concat(sources.Settings(), discord.LinkSettings()), func(pair string) bool {
		return strings.HasPrefix(pair, "NETLIST=") || strings.HasPrefix(pair, "DISCORD_CLIENT_SECRET=")
	})
	s := rehearsal.Deploy(t, rehearsal.Options{
		Stack: withoutTask, Master: settings,
		Secrets: map[config.Name]string{config.DiscordClientSecret: discordtest.ClientSecret},
	})
	s.BuildFunctions("netlist", "links")

	t.Run("the largest build is served whole, and from the cache", func(t *testing.T) {
		server := s.Client(protocol.SecretKey{})
		server.Master.URL, server.MaxBytes = s.PlainURL, protocol.MaxNetlistBytes
		server.HTTP = &http.Client{Transport: &http.Transport{DisableCompression: true}} // as the game
		if _, err := server.Netlist(t.Context()); protocol.CodeOf(err) != protocol.CodeNetlistUnavailable {
			t.Fatalf("before the first build, got %v", err)
		}
		const others = 3 // ranges, from the other sources
		sources.Set(netlisttest.List, netlisttest.Scattered(45<<24, netlist.MaxRanges-others))
		if err := s.RunJob("netlist"); err != nil {
			t.Fatal(err)
		}
		s.Invalidate()
		list, err := server.Netlist(t.Context())
		if err != nil || len(list.Ranges) != netlist.MaxRanges {
			t.Fatalf("got %d ranges, %v", len(list.Ranges), err)
		}
		again, err := server.Request(t.Context(), http.MethodGet, "/v1/netlist", nil)
		if err != nil {
			t.Fatal(err)
		}
		again.Header.Set("If-None-Match", protocol.ETag(list.Bytes()))
		answer, err := server.Do(again)
		if err != nil || answer.Status != http.StatusNotModified || answer.Header.Get("X-Cache") != "Hit from cloudfront" {
			t.Errorf("got %d %v, %v", answer.Status, answer.Header, err)
		}
	})

	t.Run("a player links, gets a pass, and is revoked", func(t *testing.T) {
		game := s.Client(protocol.GenerateKey())
		if _, err := game.Pass(t.Context()); protocol.CodeOf(err) != protocol.CodeNotLinked {
			t.Fatalf("before linking, got %v", err)
		}
		target, _ := mastertest.LinkURL(game)
		browser := htmltest.NewBrowser(t, s.HTTP.Transport)
		browser.Open(target).Click("#continue").Click("#authorize").Want(http.StatusOK, "nelly")
		pass, err := game.Pass(t.Context())
		if err != nil || pass.Account.String() != discordtest.Nelly.ID || pass.Player != game.Key.Public() {
			t.Fatalf("got %+v, %v", pass, err)
		}
		s.Must("revoke-link", discordtest.Nelly.ID, "Ban evasion")
		if _, err := game.Pass(t.Context()); protocol.CodeOf(err) != protocol.CodeLinkRevoked {
			t.Errorf("once revoked, got %v", err)
		}
		if strings.Contains(s.Log(), discord.Tokens()[0]) {
			t.Error("the token was logged")
		}
	})
}
