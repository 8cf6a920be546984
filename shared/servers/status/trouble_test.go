package status_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/list"
)

// send publishes the game from an address, with a declared one unless that is "".
func (m *fixture) send(g *gamesim.Game, from, declared string) protocol.PublishAnswer {
	m.T.Helper()
	m.From = netip.MustParseAddr(from)
	body := g.Next()
	body.TunnelPort = 65535
	if declared != "" {
		body.Address = netip.MustParseAddrPort(declared)
	}
	answer, err := m.Client(m.operator.Key).Publish(m.T.Context(), body)
	m.Check(err)
	return answer
}

// wantCause checks the report's cause, and that the publish's answer says the same in what the game can show.
func (m *fixture) wantCause(answer protocol.PublishAnswer, cause protocol.Cause) {
	m.T.Helper()
	why := m.report().Explanation
	want := why.Message + ": " + why.Cure
	switch cause {
	case "listed", "probe_pending":
		want = ""
	case "no_answer":
		want = why.Cure // the protocol's own words
	}
	if why.Cause != cause || answer.Reason != want || len(want) > protocol.MaxMessage {
		m.T.Errorf("want %s: the report has %+v, and the answer %q (%d bytes)", cause, why, answer.Reason, len(want))
	}
}

func TestAPublishsAnswerGivesTheSameCauseOfAFailedProbeAsTheReport(t *testing.T) {
	for _, c := range []struct {
		from, declared string
		symptom        servers.Symptom
		cause          protocol.Cause
	}{
		{"8.8.4.4", "", "", "no_answer"},
		{"8.8.4.4", "8.8.4.4:65535", "", "no_answer"},
		{"2600::1", "8.8.4.4:65535", "", "no_answer"},  // as a host with IPv6 is told to do
		{"10.0.0.1", "8.8.4.4:65535", "", "no_answer"}, // on the master's own network
		{"8.8.4.4", "8.8.8.8:65535", "", "declared_address"},
		{"8.8.4.4", "8.8.8.8:65535", servers.OtherKey, "declared_address"},
		{"8.8.4.4", "8.8.8.8:65535", servers.OtherPort, "other_port"},
		{"8.8.4.4", "8.8.8.8:65535", "not_sent", "not_sent"},
		{"8.8.4.4", "", "unconfirmed", "prober_cut_off"},
		{"8.8.4.4", "", servers.OtherAddress, "other_address"},
		{"8.8.4.4", "", servers.OtherKey, "other_key"},
		{"2600::1", "", "not_sent", "ipv6"},
		{"8.8.4.4", "[2600::1]:65535", "", "ipv6"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			m := newFixture(t)
			m.send(m.game, c.from, c.declared)
			server := m.report().Server
			m.Check(m.Servers.ApplyResult(t.Context(), server.Round(), servers.ProbeResult{Symptom: c.symptom}))
			m.wantCause(m.send(m.game, c.from, c.declared), c.cause)
		})
	}
}

func TestGamesThatTakeTurnsUnderOneInstanceAreToldSoUntilOneStops(t *testing.T) {
	for _, addresses := range [][]string{{"8.8.4.4", "8.8.4.4"}, {"8.8.4.4", "8.8.8.8"}, {"8.8.4.4", "8.8.8.8", "9.9.9.9"}} {
		m := newFixture(t)
		games := []*gamesim.Game{m.game, m.operator.Game("main"), m.operator.Game("main")}
		for round := range 3 {
			for i, from := range addresses {
				m.Clock.Advance(10 * time.Second)
				answer := m.send(games[i], from, "")
				m.Probe(true)
				if round > 0 {
					m.wantCause(answer, "shared_instance")
				}
			}
		}
		for range 6 {
			m.Clock.Advance(30 * time.Second)
			m.send(m.game, "8.8.4.4", "")
			m.Probe(true)
		}
		m.wantCause(m.send(m.game, "8.8.4.4", ""), "listed")
	}
}

func TestRestartsAndOneChangeOfAddressAreNoTrouble(t *testing.T) {
	m := newFixture(t)
	for _, from := range []string{"8.8.4.4", "8.8.8.8", "8.8.4.4", "8.8.8.8", "8.8.4.4"} {
		m.game = m.operator.Game("main")
		m.wantCause(m.send(m.game, from, ""), "probe_pending")
	}
	m.wantCause(m.send(m.game, "9.9.9.9", ""), "probe_pending")
}

func TestAServerWhoseAddressKeepsChangingIsToldSo(t *testing.T) {
	m := newFixture(t)
	var answer protocol.PublishAnswer
	for _, from := range []string{"8.8.4.4", "8.8.8.8", "8.8.4.4", "8.8.8.8"} {
		m.Clock.Advance(30 * time.Second)
		answer = m.send(m.game, from, "")
	}
	m.wantCause(answer, "changing_address")
}

func TestARefusalIsExplainedBeforeAFailedProbe(t *testing.T) {
	m := newFixture(t)
	m.fail("")
	m.Clock.Advance(time.Second)
	m.game.Region = "!"
	m.publish(m.game, protocol.CodeSchema)
	if why := m.report().Explanation; why.Cause != "schema" || !strings.Contains(why.Cure, "server.region") {
		t.Errorf("got %+v", why)
	}
}

func TestAServerPastTheListsLengthIsToldSoUntilThereIsRoom(t *testing.T) {
	m := newFixture(t)
	job := m.Serve(routes.Upkeep, upkeep.New).Job
	m.pass()
	var other *gamesim.Game
	operator := m.operator
	for i := range protocol.MaxListEntries {
		if i%16 == 0 {
			operator, m.From = m.Approved(16), netip.AddrFrom4([4]byte{9, 9, 9, byte(i / 16)})
		}
		other = operator.Game(protocol.Instance(fmt.Sprint("game", i)))
		other.Change(func(l *protocol.Listing) { l.Players = 5 })
		m.publish(other, "")
	}
	heartbeat := func() protocol.PublishAnswer {
		m.Probe(true)
		m.Check(job(t.Context()))
		answer, err := m.game.Publish(t.Context())
		m.Check(err)
		return answer
	}
	m.wantCause(heartbeat(), "list_full")

	// A game with impossible numbers sorts first, and yet is the one that the list leaves out.
	other.Change(func(l *protocol.Listing) { l.Players = 255 })
	m.publish(other, "")
	m.Clock.Advance(list.MaxAge)
	m.wantCause(heartbeat(), "listed")
	if answer, err := other.Publish(t.Context()); err != nil || !strings.Contains(answer.Reason, "the list is full") {
		t.Errorf("the game that is left out was told %q, %v", answer.Reason, err)
	}
	other.Change(func(l *protocol.Listing) { l.Players = 5 })
	m.publish(other, "")
	m.Clock.Advance(list.MaxAge)
	m.wantCause(heartbeat(), "list_full")

	_, err := other.Close(t.Context())
	m.Check(err)
	m.wantCause(heartbeat(), "listed")
}

func TestAPublishThatWaitsForNoProberIsToldSo(t *testing.T) {
	m := newFixture(t)
	reason := func() string {
		answer, err := m.game.Publish(t.Context())
		m.Check(err)
		return answer.Reason
	}
	if got := reason(); got != "" {
		t.Errorf("the first publish was told %q", got)
	}
	m.Clock.Advance(30 * time.Second)
	if got, why := reason(), m.report().Explanation; why.Cause != "prober_silent" || got != why.Message+": "+why.Cure {
		t.Errorf("the publish was told %q, and the report says %+v", got, why)
	}
	m.beat("", false)
	if got := reason(); got != "" {
		t.Errorf("with a prober, the publish was told %q", got)
	}
}

func TestTwoRunningServersAtOnePortAreToldSo(t *testing.T) {
	m := newFixture(t)
	m.operator = m.Approved(2)
	m.game = m.operator.Game("main")
	other := m.operator.Game("other")
	m.publish(other, "")
	m.Clock.Advance(10 * time.Second)
	m.pass()
	m.Clock.Advance(10 * time.Second)
	m.publish(m.game, "")
	if why := m.report().Explanation; why.Cause != "listed" {
		t.Errorf("beside a server that may have crashed: %+v", why)
	}
	m.publish(other, "")
	if r := m.report(); r.Explanation.Cause != "shared_port" || !r.NeedsAttention() {
		t.Errorf("beside a running server: %+v", r.Explanation)
	}
	other.Port++
	m.publish(other, "")
	if why := m.report().Explanation; why.Cause != "listed" {
		t.Errorf("with a port each: %+v", why)
	}
}
