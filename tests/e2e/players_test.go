package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/tests/blackbox"
)

const nelly = "80351110224678912"

func awaitNetlist(t *testing.T, c *client.Client) (list protocol.Netlist) {
	t.Helper()
	blackbox.Eventually(t, "the netlist is built", func() bool {
		var err error
		list, err = c.Netlist(t.Context())
		if err != nil && protocol.CodeOf(err) != protocol.CodeNetlistUnavailable {
			t.Fatal(err)
		}
		return err == nil
	})
	return list
}

func TestServeBuildsAtStartAndCommandsShowInTheNextRequest(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		sources := netlisttest.New(t)
		m := blackbox.New(t, backend, sources.Settings()...)
		m.Serve()
		c := m.Client(protocol.SecretKey{})
		first := awaitNetlist(t, c)
		if got := netlisttest.Format(first); got != netlisttest.Listed {
			t.Errorf("got %s", got)
		}

		sources.Set(netlisttest.List, "45.0.0.0/24\n")
		sources.Handle(netlisttest.Tor, nil)
		result := wantFailure(t, m, 1, "was not published", "build-netlist")
		if !strings.Contains(result.Stdout, "HTTP 404") {
			t.Errorf("got %+v", result)
		}
		if awaitNetlist(t, c).Serial != first.Serial {
			t.Error("the held build is served")
		}
		m.Must("publish-netlist", m.Find(`publish-netlist (\w+)\n`, "netlist"))
		next := awaitNetlist(t, c)
		if next.Serial <= first.Serial || netlisttest.Format(next) != "1.0.0.0/24 5.0.0.0/16 45.0.0.0/24 185.220.101.7" {
			t.Errorf("got %v", next)
		}
	})
}

func TestLinksAreManagedFromTheCommandLineWithNoOAuth(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend)
		m.Serve()
		game := m.Client(protocol.GenerateKey())
		key := game.Key.Public()
		want := func(code protocol.Code, text string) {
			t.Helper()
			pass, err := game.Pass(t.Context())
			if protocol.CodeOf(err) != code || err == nil && pass.Name != text ||
				err != nil && text != "" && err.Error() != text {
				t.Fatalf("got %+v, %v; want %q, %q", pass, err, code, text)
			}
		}
		want(protocol.CodeNotLinked, "")
		m.Find(string(key.ID()), "add-link", key.String(), nelly, "zoë\x1b[2J")
		want("", "zo???[2J")
		m.Must("revoke-link", nelly, "--", "-1 for cheating")
		want(protocol.CodeLinkRevoked, "-1 for cheating")
		m.Find(nelly+` +zoë\?\[2J +`+string(key.ID())+` .* revoked: -1 for cheating\n`, "list-links", "--revoked")
		wantFailure(t, m, 1, "revoked", "add-link", key.String(), nelly, "nelly")
		m.Must("lift-link", nelly)
		want("", "zo???[2J")
		m.Must("remove-link", nelly, strings.ToUpper(string(key.ID())))
		want(protocol.CodeNotLinked, "")

		m.Find(`^\[\]\n$`, "list-links", "--json")
		wantFailure(t, m, 2, "all digits", "revoke-link", "nelly", "Cheating")
		wantFailure(t, m, 1, "neither linked nor revoked", "lift-link", nelly)
		wantFailure(t, m, 1, "not a usable", "add-link", "ed25519:"+strings.Repeat("0", 64), nelly, "nelly")
	})
}

func TestNothingIsFetchedUntilLinkingIsSetUp(t *testing.T) {
	t.Parallel()
	// The defaults but for the URLs, so that a fetch would show, and stay on loopback.
	sources := netlisttest.New(t)
	m := blackbox.New(t, blackbox.SQLite, slices.Concat(discordtest.New(t).LinkSettings(), sources.Settings())...)
	m.Set("NETLIST=", "DISCORD_CLIENT_ID=", "DISCORD_CLIENT_SECRET=")
	serve := m.Serve()
	wantFailure(t, m, 1, "the netlist is off", "build-netlist")
	_, err := m.Client(protocol.SecretKey{}).Netlist(t.Context())
	if protocol.CodeOf(err) != protocol.CodeNetlistUnavailable {
		t.Errorf("got %v", err)
	}
	serve.Stop()
	if sources.Fetches(netlisttest.Tor) != 0 {
		t.Error("a source was fetched")
	}

	m.Set("DISCORD_CLIENT_ID=" + discordtest.ApplicationID)
	wantFailure(t, m, 1, "the netlist is off", "build-netlist")
	result := m.RunWithInput(discordtest.ClientSecret+"\r\n", "secret", "set", "DISCORD_CLIENT_SECRET")
	if result.Code != 0 {
		t.Fatalf("secret set gave %+v", result)
	}
	m.Serve()
	awaitNetlist(t, m.Client(protocol.SecretKey{}))
}
