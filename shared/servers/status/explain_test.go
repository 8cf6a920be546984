package status_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// fixture is one game, and the things that can happen to it.
type fixture struct {
	*mastertest.Master
	operator mastertest.Operator
	game     *gamesim.Game
}

func newFixture(t *testing.T) *fixture {
	m := &fixture{Master: mastertest.New(t, "PUBLISH_MIN_INTERVAL=0")}
	m.Serve(routes.Publish, publish.New)
	m.operator = m.Approved(1)
	m.game = m.operator.Game("main")
	return m
}

func (m *fixture) publish(g *gamesim.Game, want protocol.Code) {
	m.T.Helper()
	_, err := g.Publish(m.T.Context())
	m.Want(want, err)
}

func (m *fixture) fail(symptom servers.Symptom) {
	m.publish(m.game, "")
	job := m.report().Server
	m.Check(m.Servers.ApplyResult(m.T.Context(), job.Round(), servers.ProbeResult{Symptom: symptom}))
}

func (m *fixture) pass() {
	m.publish(m.game, "")
	m.Probe(true)
}

func (m *fixture) beat(worker protocol.Worker, cutOff bool) {
	m.Check(new(health.PulseThrottle).Beat(m.T.Context(), m.Store, m.Now(), worker, cutOff))
}

// copier returns another publisher's game, with this one's host key.
func (m *fixture) copier() *gamesim.Game {
	copier := m.Approved(0).Game("copy")
	copier.Host = m.game.Host
	return copier
}

func (m *fixture) report() status.Report {
	report, err := m.Status.Report(m.T.Context(), servers.Ref{Publisher: m.operator.ID, ID: m.game.ID()})
	m.Check(err)
	return report
}

func TestEachCauseHasItsOwnShortExplanationWithNoAddress(t *testing.T) {
	ipv6 := netip.MustParseAddr("2600::1")
	for name, c := range map[string]struct {
		cause  protocol.Cause
		says   string
		listed bool
		happen func(*fixture)
	}{
		"listed":        {"listed", "it is listed", true, (*fixture).pass},
		"pending":       {"probe_pending", "under way", false, func(m *fixture) { m.publish(m.game, "") }},
		"no answer":     {"no_answer", "let UDP port 2302 through", false, func(m *fixture) { m.fail("") }},
		"other port":    {"other_port", "from another port", false, func(m *fixture) { m.fail(servers.OtherPort) }},
		"other address": {"other_address", "from another address", false, func(m *fixture) { m.fail(servers.OtherAddress) }},
		"other key":     {"other_key", "another publisher key", false, func(m *fixture) { m.fail(servers.OtherKey) }},
		"over IPv6": {"ipv6", "published over IPv6", false, func(m *fixture) {
			m.From = ipv6
			m.game = m.operator.Game("main")
			m.fail("")
		}},
		"an IPv6 address": {"ipv6", "published address is IPv6", false, func(m *fixture) {
			body := m.game.Next()
			body.Address = netip.AddrPortFrom(ipv6, 2302)
			_, err := m.game.Client.Publish(m.T.Context(), body)
			m.Check(err)
			m.Probe(false)
		}},
		"listed though unreachable": {"other_address", "listed as unreachable", true, func(m *fixture) {
			m.Settings.ListUnreachable = true
			m.fail(servers.OtherAddress)
		}},
		"probes are off": {"listed", "without a probe", true, func(m *fixture) {
			m.Settings.Probe = false
			m.publish(m.game, "")
		}},
		"no prober": {"prober_silent", "not running", false, func(m *fixture) {
			m.publish(m.game, "")
			m.Clock.Advance(16 * time.Second)
		}},
		"no prober to try again": {"prober_silent", "to try again", false, func(m *fixture) {
			m.beat("", false)
			m.fail("")
			for range 2 {
				m.Clock.Advance(time.Minute)
				m.publish(m.game, "")
			}
		}},
		"the prober is cut off": {"prober_cut_off", "may not be this one's", false, func(m *fixture) {
			m.beat("", true)
			m.fail("")
		}},
		"only one of two probers is": {"no_answer", "did not answer", false, func(m *fixture) {
			m.beat("", true)
			m.beat("remote", false)
			m.fail("")
		}},
		"hidden": {"hidden", "Offensive name", false, func(m *fixture) {
			m.fail("")
			_, err := m.Servers.Hide(m.T.Context(), mastertest.Admin, m.Ref(m.game.ID()), "Offensive name", 0)
			m.Check(err)
		}},
		"expired": {"expired", "over 90 s", false, func(m *fixture) {
			m.pass()
			m.Clock.Advance(91 * time.Second)
		}},
		"closed": {"closed", "stopped", false, func(m *fixture) {
			m.pass()
			_, err := m.game.Close(m.T.Context())
			m.Check(err)
		}},
		"quota": {"quota_exceeded", "quota of 1", false, func(m *fixture) {
			m.publish(m.operator.Game("earlier"), "")
			m.publish(m.game, protocol.CodeQuotaExceeded)
		}},
		"listing taken": {"listing_taken", "refused (listing_taken)", false, func(m *fixture) {
			m.publish(m.copier(), "")
			m.publish(m.game, protocol.CodeListingTaken)
		}},
		"taken over": {"taken_over", "took its host key", false, func(m *fixture) {
			body := m.game.Next()
			for range 3 {
				_, err := m.game.Client.Publish(m.T.Context(), body)
				m.Check(err)
				m.Clock.Advance(40 * time.Second)
			}
			copier := m.copier()
			copier.Next()
			m.publish(copier, "")
		}},
		"refused while still listed": {"listed", "will expire", true, func(m *fixture) {
			m.pass()
			m.Clock.Advance(time.Second)
			m.game.Region = "!"
			m.publish(m.game, protocol.CodeSchema)
		}},
		"refused, and then taken": {"listed", "it is listed", true, func(m *fixture) {
			m.game.Region = "!"
			m.publish(m.game, protocol.CodeSchema)
			m.game.Region = ""
			m.pass()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFixture(t)
			c.happen(m)
			public := m.report().Public()
			why := public.Explanation
			text := why.Message + ": " + why.Cure
			if why.Cause != c.cause || !strings.Contains(text, c.says) || public.Listed != c.listed {
				t.Errorf("got %+v (listed: %t), want %s with %q", why, public.Listed, c.cause, c.says)
			}
			if healthy := c.says == "it is listed" || c.says == "without a probe"; healthy != (why.Cure == "") {
				t.Errorf("the cure is %q", why.Cure)
			}
			if why.Since == 0 || why.Since > m.Now().Unix() || max(len(why.Message), len(why.Cure)) > protocol.MaxMessage ||
				!protocol.Printable(text) || strings.Contains(text, m.From.String()) || strings.Contains(text, ipv6.String()) {
				t.Errorf("%+v lacks its time, is too long, or has an address", why)
			}
		})
	}
}

func TestExplanationsCostAHealthyHeartbeatAndARepeatedRefusalNoWrite(t *testing.T) {
	m := newFixture(t)
	refused := m.operator.Game("extra")
	m.pass()
	m.publish(refused, protocol.CodeQuotaExceeded)
	m.Clock.Advance(30 * time.Second)
	m.Spy.Drain()
	m.publish(m.game, "")
	m.publish(refused, protocol.CodeQuotaExceeded)
	m.report()
	written := map[store.Kind]int{}
	for _, call := range m.Spy.Drain() {
		if call.Method == storetest.Commit || call.Method == storetest.Add {
			written[call.Keys[0].Kind] += len(call.Keys)
		}
	}
	if len(written) != 2 || written[store.Nonce] != 2 || written[store.Server] != 1 {
		t.Errorf("wrote %v, want two nonces and the healthy server", written)
	}
}

func TestRefusalsThatKeepChangingAreWrittenOnlySoOften(t *testing.T) {
	m := newFixture(t)
	m.Clock.Advance(time.Minute - time.Duration(m.Now().Second())*time.Second)
	refuse := func(region string, want protocol.Code) {
		body := m.game.Next()
		body.Region, body.Listing = region, []byte("not a listing")
		_, err := m.game.Client.Publish(t.Context(), body)
		m.Want(want, err)
	}
	m.Spy.Drain()
	for range 40 {
		refuse("!", protocol.CodeSchema)
		refuse("eu", protocol.CodeListing)
	}
	writes := 0
	for _, call := range m.Spy.Drain() {
		if call.Method == storetest.Commit && call.Touches(store.Refusal) {
			writes++
		}
	}
	if writes != 24 {
		t.Errorf("80 refusals made %d writes, want 24", writes)
	}
	m.Clock.Advance(time.Minute)
	if refuse("!", protocol.CodeSchema); m.report().Refusal.Code != protocol.CodeSchema {
		t.Errorf("a minute later the refusal is still %s", m.report().Refusal.Code)
	}
}
