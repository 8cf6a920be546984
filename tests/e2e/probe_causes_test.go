package e2e

import (
	"encoding/json"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/tests/blackbox"
)

func listenUDP(t *testing.T, address string) *net.UDPConn {
	t.Helper()
	socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func needAddress(t *testing.T, address, fix string) {
	t.Helper()
	socket, err := net.ListenPacket("udp", net.JoinHostPort(address, "0"))
	if err != nil {
		t.Fatalf("this test needs the loopback address %s (%s): %v", address, fix, err)
	}
	socket.Close()
}

func portOf(socket *net.UDPConn) uint16 {
	return netip.MustParseAddrPort(socket.LocalAddr().String()).Port()
}

// behindNAT makes a game's answers leave from another socket than its own.
func behindNAT(t *testing.T, game *gamesim.Game, outer string) {
	in, out := listenUDP(t, "127.0.0.1:0"), listenUDP(t, outer)
	game.Port = portOf(in)
	go func() {
		for packet := make([]byte, 128); ; {
			n, from, err := in.ReadFromUDPAddrPort(packet)
			if err != nil {
				return
			}
			if probe, valid := protocol.ParseProbe(packet[:n]); valid {
				_, _ = out.WriteToUDPAddrPort(probe.Answer(game.Client.Key).Packet(), from)
			}
		}
	}()
}

func wantPublish(t *testing.T, game *gamesim.Game, want protocol.Code) {
	t.Helper()
	if _, err := game.Publish(t.Context()); protocol.CodeOf(err) != want {
		t.Fatalf("%s published with %v, want %q", game.Instance, err, want)
	}
}

func causesOf(servers []protocol.MeServer) map[protocol.Instance]protocol.Cause {
	found := map[protocol.Instance]protocol.Cause{}
	for _, server := range servers {
		found[server.Instance] = server.Explanation.Cause
	}
	return found
}

// Two causes need the loopback addresses ::1 and 127.0.0.2.
// An expiry takes 90 s, so cli's tests make that one, on loopback with a moved clock.
func TestEachCauseIsProducedOnLoopbackAndExplainedAlikeEverywhere(t *testing.T) {
	t.Parallel()
	needAddress(t, "::1", "turn IPv6 on")
	needAddress(t, "127.0.0.2", "on macOS, run: sudo ifconfig lo0 alias 127.0.0.2")
	m := blackbox.New(t, blackbox.SQLite, "LISTEN=[::1]:0")
	m.Serve("--no-prober")
	publisher, key := m.Publisher("--quota", "7")
	overIPv6 := m.Client(key)
	m.Set("LISTEN=127.0.0.1:0")
	m.Serve()
	c := m.Client(key)
	_, rivalKey := m.Publisher()
	rival := blackbox.Game(t, m.Client(rivalKey), "rival")
	wantPublish(t, rival, "")

	// Each instance is named for its cause.
	taken := gamesim.NewGame(c, "listing_taken")
	taken.Host = rival.Host
	wantPublish(t, taken, protocol.CodeListingTaken)
	silent, otherKey := gamesim.NewGame(c, "no_answer"), gamesim.NewGame(c, "other_key")
	silent.Port, otherKey.Port = portOf(listenUDP(t, "127.0.0.1:0")), rival.Port
	otherPort, otherAddress := gamesim.NewGame(c, "other_port"), gamesim.NewGame(c, "other_address")
	behindNAT(t, otherPort, "127.0.0.1:0")
	behindNAT(t, otherAddress, "127.0.0.2:0")
	hidden, closed := blackbox.Game(t, c, "hidden"), blackbox.Game(t, c, "closed")
	wantPublish(t, closed, "")
	if _, err := closed.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, game := range []*gamesim.Game{silent, otherKey, otherPort, otherAddress, hidden,
		blackbox.Game(t, overIPv6, "ipv6"), blackbox.Game(t, c, "listed")} {
		wantPublish(t, game, "")
	}
	wantPublish(t, gamesim.NewGame(c, "quota_exceeded"), protocol.CodeQuotaExceeded)
	m.Must("hide", string(hidden.ID()))

	var servers []protocol.MeServer
	blackbox.Eventually(t, "every probe has ended", func() bool {
		me, err := c.Me(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		servers = slices.Concat(me.Publisher.Servers, me.Publisher.Inactive)
		return !slices.ContainsFunc(me.Publisher.Servers, func(s protocol.MeServer) bool {
			return s.Probe == protocol.ProbePending
		})
	})

	if err := config.WriteKeyFile(filepath.Join(m.Dir, "publisher.key"), key); err != nil {
		t.Fatal(err)
	}
	check := m.Run("check", m.URL, m.Key.Public().String(), "--key", "publisher.key")
	var byAdmin []protocol.MeServer
	if err := json.Unmarshal([]byte(m.Must("list-servers", publisher, "--json")), &byAdmin); err != nil {
		t.Fatal(err)
	}
	messages := map[string]bool{}
	for _, server := range servers {
		why := server.Explanation
		messages[why.Message] = true
		if string(why.Cause) != string(server.Instance) || causesOf(byAdmin)[server.Instance] != why.Cause {
			t.Errorf("/v1/me explains %s as %+v, and list-servers as %s", server.Instance, why,
				causesOf(byAdmin)[server.Instance])
		}
		if !strings.Contains(check.Stdout, why.Message) || !strings.Contains(check.Stdout, why.Cure) {
			t.Errorf("check lacks %+v", why)
		}
	}
	if len(messages) != 10 || check.Code != 1 || !strings.Contains(check.Stderr, "8 of") ||
		strings.Contains(check.Stdout, "127.0.0.") {
		t.Errorf("want 10 explanations with no address, and exit code 1 for 8 of them; got %d and %d:\n%s%s",
			len(messages), check.Code, check.Stdout, check.Stderr)
	}
	t.Log(check.Stdout)
}
