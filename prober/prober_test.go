package prober_test

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestOnTheStoreAServerIsListedWithinASecondOrFailedWithinSeven(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.storeProber("")
		f.pass(time.Second)
		open, silent := f.game(), f.silentGame()
		f.pass(750 * time.Millisecond)
		if !f.listed(open) {
			t.Error("the server that answers is not listed")
		}
		f.pass(5 * time.Second)
		f.wantCause(silent, status.CausePending)
		f.pass(time.Second)
		f.wantCause(silent, servers.CauseNoAnswer)
	})
}

func TestAReachableServerIsProbedEachFiveMinutesWithANewNonce(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		g, p := f.game(), start(f, "one")
		f.wantListedFor(16 * time.Minute)
		sent := p.SentTo(g.address)
		if len(sent) != 4 {
			t.Fatalf("it was sent %d probes, want 4", len(sent))
		}
		for i := 1; i < len(sent); i++ {
			gap := sent[i].At.Sub(sent[i-1].At)
			if gap < 299*time.Second || gap > 306*time.Second || slices.Equal(sent[i].Data, sent[i-1].Data) {
				t.Errorf("probe %d came %s after the last, as %x after %x", i, gap, sent[i].Data, sent[i-1].Data)
			}
		}
		if ok := f.counted(metrics.Probes, "ok"); ok != 4 {
			t.Errorf("%d rounds were counted, want 4", ok)
		}
	})
}

func TestAFailedServerIsProbedAgainAtItsFirstPublishAMinuteLater(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		g := f.silentGame()
		p := start(f, "one")
		f.pass(10 * time.Second)
		f.open(g)
		f.pass(79 * time.Second)
		if len(p.Sent()) != 3 {
			t.Errorf("it was sent %d probes before its publish at 90 s, want 3", len(p.Sent()))
		}
		f.pass(7 * time.Second)
		f.wantCause(g, status.CauseListed)
	})
}

func TestAServerThatGoesSilentIsUnlistedAtItsNextRound(t *testing.T) {
	for name, witnesses := range map[string]int{"with a witness": 1, "with none to ask": 0} {
		t.Run(name, func(t *testing.T) {
			eachProber(t, func(_ *testing.T, f *fixture, start starter) {
				g := f.game()
				start(f, "one")
				f.pass(time.Minute)
				for range witnesses {
					f.game()
				}
				f.firewall(g)
				f.pass(4*time.Minute + 12*time.Second)
				f.wantCause(g, servers.CauseNoAnswer)
			})
		})
	}
}

func TestAKilledProberUnlistsNobodyAndHealthShowsIt(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		f.game()
		f.game()
		p := start(f, "one")
		f.pass(time.Second)
		if f.health().Stale {
			t.Error("a running prober is stale")
		}
		p.kill()
		f.wantListedFor(10 * time.Minute)
		if beat := f.health(); !beat.Stale || *beat.Age < 600 {
			t.Errorf("health has %+v, %d s old", beat, *beat.Age)
		}
		newcomer := f.game()
		f.pass(20 * time.Second)
		f.wantCause(newcomer, servers.CauseProberSilent)
	})
}

func TestAProberWhosePacketsAreDroppedUnlistsNobodyAndHealthShowsIt(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		for range 5 {
			f.game()
		}
		p := start(f, "one")
		f.pass(time.Second)
		p.Block(true)
		f.wantListedFor(5*time.Minute + 20*time.Second)
		for range 28 {
			f.wantListedFor(10 * time.Second)
			if f.health().Trouble != health.CutOff {
				t.Fatalf("after %s health has %+v", f.elapsed, f.health())
			}
		}
		newcomer := f.game()
		f.pass(15 * time.Second)
		f.wantCause(newcomer, servers.CauseProberCutOff)

		p.Block(false)
		f.pass(2 * time.Minute)
		f.wantListedFor(time.Minute)
		if f.health().Trouble != "" {
			t.Errorf("afterwards health has %+v", f.health())
		}
		if log := f.Logged.String(); strings.Count(log, "will unlist none") != 1 || strings.Contains(log, "9.9.0.") {
			t.Errorf("want one warning, and no address, in the log:\n%s", log)
		}
	})
}

func TestTwoProbersOfOneNameAreHarmless(t *testing.T) {
	eachProber(t, func(_ *testing.T, f *fixture, start starter) {
		open, silent := f.game(), f.silentGame()
		start(f, "twin")
		start(f, "twin")
		for range 40 {
			f.pass(10 * time.Second)
			f.wantCause(open, status.CauseListed)
			f.wantCause(silent, servers.CauseNoAnswer)
		}
	})
}

func TestOfTwoProbersOneBlockedTheOtherListsWhatAnswersAndUnlistsWhatStops(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, startBlocked starter) {
		blocked := startBlocked(f, "blocked")
		blocked.Block(true)
		f.pass(2 * time.Second)
		f.remoteProber("open")
		f.pass(2 * time.Second) // so the blocked one asks first
		g, _ := f.game(), f.game()
		for ; !f.listed(g); f.pass(time.Second) {
			f.wantCause(g, status.CausePending)
			if f.elapsed > 20*time.Second {
				t.Fatal("the server is not listed")
			}
		}
		if len(blocked.SentTo(g.address)) == 0 {
			t.Fatal("the blocked prober never tried")
		}
		f.wantListedFor(6 * time.Minute)
		f.firewall(g)
		f.pass(6 * time.Minute)
		f.wantCause(g, servers.CauseNoAnswer)
	})
}

func TestStrayAndMalformedPacketsReachTheMetrics(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		p := start(f, "one")
		stray := protocol.Probe{Master: f.Key.ID()}.Answer(stranger).Packet()
		for _, data := range [][]byte{stray, stray, []byte("noise")} {
			p.Deliver(packet{Peer: gameAddress, Data: data})
		}
		strays, malformed := f.counted(metrics.ProbePackets, "stray"), f.counted(metrics.ProbePackets, "malformed")
		if strays != 2 || malformed != 1 {
			t.Errorf("counted %d stray and %d malformed, want 2 and 1", strays, malformed)
		}
	})
}

func TestAProberOutlastsAFailingStoreAndLosesNoProbe(t *testing.T) {
	for name, fails := range map[string]func(storetest.Call) bool{
		"every call": func(storetest.Call) bool { return true },
		"a verdict":  func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Server) },
	} {
		t.Run(name, func(t *testing.T) {
			eachProber(t, func(t *testing.T, f *fixture, start starter) {
				g := f.game()
				f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
					if fails(call) {
						return storetest.ErrInjected
					}
					return proceed()
				})
				start(f, "one")
				f.pass(20 * time.Second)
				f.Spy.Intercept(nil)
				if name == "every call" {
					f.wantCause(g, servers.CauseProberSilent)
				} else {
					f.wantCause(g, status.CausePending)
				}
				f.pass(30 * time.Second)
				f.wantCause(g, status.CauseListed)
				if complaints := strings.Count(f.Logged.String(), "can't find out"); complaints > 1 {
					t.Errorf("the prober complained %d times", complaints)
				}
			})
		})
	}
}

func TestAnIdleProberOnTheStoreReadsOnlyTheStampBetweenItsHalfMinutes(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.storeProber("")
		f.pass(time.Second)
		f.Spy.Drain()
		f.pass(time.Minute)
		calls := map[string]int{}
		for _, call := range f.Spy.Drain() {
			calls[string(call.Method)+" "+call.Keys[0].Kind.Name]++
		}
		wantCalls(t, calls, map[string]int{"get stamp": 120, "range server": 2, "get pulse": 2, "commit pulse": 2})
	})
}

func TestARecordFromWhenProbesWereOffIsNotProbedPastTheAllowlist(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		f.Settings.Probe = false
		g := f.gameAt(f.Approved(0), netip.MustParseAddrPort("100.64.0.1:2302"))
		f.Settings.Probe = true
		p := start(f, "one")
		f.pass(time.Second)
		f.wantCause(g, servers.CauseNotSent)
		if len(p.Sent()) > 0 {
			t.Errorf("sent %+v", p.Sent())
		}
	})
}

func TestAServerOnTheProbersOwnNetworkDoesNotVouchForTheInternet(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		first, second := f.game(), f.game()
		for i := range byte(6) {
			f.gameAt(f.Approved(0), netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 168, 1, 1 + i}), 2302))
		}
		f.private = true
		start(f, "one")
		f.pass(time.Second)
		f.firewall(first)
		f.firewall(second)
		f.wantListedFor(7 * time.Minute)
		if f.health().Trouble != health.CutOff {
			t.Errorf("health has %+v", f.health())
		}
		f.open(second)
		f.pass(time.Minute)
		f.wantCause(first, servers.CauseNoAnswer)
	})
}

func TestWithNoWitnessAndNoSTUNServerACutOffProbersVerdictStands(t *testing.T) {
	eachProber(t, func(_ *testing.T, f *fixture, start starter) {
		g := f.game()
		f.gameAt(g.operator, nthAddress(1))
		p := start(f, "one")
		f.pass(time.Second)
		p.Block(true)
		f.pass(5*time.Minute + 15*time.Second)
		f.wantCause(g, servers.CauseNoAnswer)
		p.Block(false)
		f.pass(100 * time.Second)
		f.wantListedFor(time.Second)
	})
}

func TestASilentServerCannotStayListedByRestartingWithinEachRound(t *testing.T) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		g := f.game()
		start(f, "one")
		f.pass(time.Second)
		f.firewall(g)
		f.pass(280 * time.Second)
		f.games = nil // each run publishes once
		for range 8 {
			_, err := g.operator.Game(g.Instance).Publish(t.Context())
			f.Check(err)
			f.pass(5 * time.Second)
		}
		if f.listed(g) {
			t.Errorf("it is listed %s after its last answer", f.elapsed)
		}
	})
}
