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
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestOnTheStoreAServerIsListedWithinASecondOrFailedWithinSeven(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.storeProber("")
		w.pass(time.Second)
		open, silent := w.game(), w.game()
		w.firewall(silent)
		if w.pass(750 * time.Millisecond); !w.listed(open) {
			t.Error("the server that answers is not listed")
		}
		w.pass(5 * time.Second)
		w.wantCause(silent, status.CausePending)
		w.pass(time.Second)
		w.wantCause(silent, status.CauseNoAnswer)
	})
}

func TestAReachableServerIsProbedEachFiveMinutesWithANewNonce(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		g, p := w.game(), start(w, "one")
		w.wantListedFor(16 * time.Minute)
		sent := p.SentTo(g.address)
		if len(sent) != 4 {
			t.Fatalf("it was sent %d probes, want 4", len(sent))
		}
		for i := 1; i < len(sent); i++ {
			if gap := sent[i].At.Sub(sent[i-1].At); gap < 299*time.Second || gap > 306*time.Second || slices.Equal(sent[i].Data, sent[i-1].Data) {
				t.Errorf("probe %d came %s after the last, as %x after %x", i, gap, sent[i].Data, sent[i-1].Data)
			}
		}
		if ok := w.counted(metrics.Probes, "ok"); ok != 4 {
			t.Errorf("%d rounds were counted, want 4", ok)
		}
	})
}

func TestAFailedServerIsProbedAgainAtItsFirstPublishAMinuteLater(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		g := w.game()
		w.firewall(g)
		p := start(w, "one")
		w.pass(10 * time.Second)
		w.open(g)
		if w.pass(79 * time.Second); len(p.Sent()) != 3 {
			t.Errorf("it was sent %d probes before its publish at 90 s, want 3", len(p.Sent()))
		}
		w.pass(7 * time.Second)
		w.wantCause(g, status.CauseListed)
	})
}

func TestAServerThatGoesSilentIsUnlistedAtItsNextRound(t *testing.T) {
	for name, witnesses := range map[string]int{"with a witness": 1, "with none to ask": 0} {
		t.Run(name, func(t *testing.T) {
			eachProber(t, func(_ *testing.T, w *world, start starter) {
				g := w.game()
				start(w, "one")
				w.pass(time.Minute)
				for range witnesses {
					w.game()
				}
				w.firewall(g)
				w.pass(4*time.Minute + 12*time.Second)
				w.wantCause(g, status.CauseNoAnswer)
			})
		})
	}
}

func TestAKilledProberUnlistsNobodyAndHealthShowsIt(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		w.game()
		w.game()
		p := start(w, "one")
		if w.pass(time.Second); w.health().Stale {
			t.Error("a running prober is stale")
		}
		p.kill()
		w.wantListedFor(10 * time.Minute)
		if beat := w.health(); !beat.Stale || *beat.Age < 600 {
			t.Errorf("health has %+v, %d s old", beat, *beat.Age)
		}
		newcomer := w.game()
		w.pass(20 * time.Second)
		w.wantCause(newcomer, status.CauseProberSilent)
	})
}

func TestAProberWhosePacketsAreDroppedUnlistsNobodyAndHealthShowsIt(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		for range 5 {
			w.game()
		}
		p := start(w, "one")
		w.pass(time.Second)
		p.Block(true)
		w.wantListedFor(5*time.Minute + 20*time.Second)
		for range 28 {
			if w.wantListedFor(10 * time.Second); w.health().Trouble != health.CutOff {
				t.Fatalf("after %s health has %+v", w.elapsed, w.health())
			}
		}
		newcomer := w.game()
		w.pass(15 * time.Second)
		w.wantCause(newcomer, status.CauseProberCutOff)

		p.Block(false)
		w.pass(2 * time.Minute)
		if w.wantListedFor(time.Minute); w.health().Trouble != "" {
			t.Errorf("afterwards health has %+v", w.health())
		}
		if log := w.Logged.String(); strings.Count(log, "holds its verdicts") != 1 || strings.Contains(log, "9.9.0.") {
			t.Errorf("want one warning, and no address, in the log:\n%s", log)
		}
	})
}

func TestTwoProbersOfOneNameAreHarmless(t *testing.T) {
	eachProber(t, func(_ *testing.T, w *world, start starter) {
		open, silent := w.game(), w.game()
		w.firewall(silent)
		start(w, "twin")
		start(w, "twin")
		for range 40 {
			w.pass(10 * time.Second)
			w.wantCause(open, status.CauseListed)
			w.wantCause(silent, status.CauseNoAnswer)
		}
	})
}

func TestOfTwoProbersOneBlockedTheOtherListsWhatAnswersAndUnlistsWhatStops(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, startBlocked starter) {
		blocked := startBlocked(w, "blocked")
		blocked.Block(true)
		w.pass(2 * time.Second)
		w.remoteProber("open")
		w.pass(2 * time.Second) // so the blocked one asks first
		g, _ := w.game(), w.game()
		for ; !w.listed(g); w.pass(time.Second) {
			if w.wantCause(g, status.CausePending); w.elapsed > 20*time.Second {
				t.Fatal("the server is not listed")
			}
		}
		if len(blocked.SentTo(g.address)) == 0 {
			t.Fatal("the blocked prober never tried")
		}
		w.wantListedFor(6 * time.Minute)
		w.firewall(g)
		w.pass(6 * time.Minute)
		w.wantCause(g, status.CauseNoAnswer)
	})
}

func TestStrayAndMalformedPacketsReachTheMetrics(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		p := start(w, "one")
		stray := protocol.Probe{Master: w.Key.ID()}.Answer(stranger).Packet()
		for _, data := range [][]byte{stray, stray, []byte("noise")} {
			p.Deliver(packet{Peer: gameAddress, Data: data})
		}
		if stray, malformed := w.counted(metrics.ProbePackets, "stray"), w.counted(metrics.ProbePackets, "malformed"); stray != 2 || malformed != 1 {
			t.Errorf("counted %d stray and %d malformed, want 2 and 1", stray, malformed)
		}
	})
}

func TestAProberOutlastsAFailingStoreAndLosesNoProbe(t *testing.T) {
	for name, fails := range map[string]func(storetest.Call) bool{
		"every call": func(storetest.Call) bool { return true },
		"a verdict":  func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Server) },
	} {
		t.Run(name, func(t *testing.T) {
			eachProber(t, func(t *testing.T, w *world, start starter) {
				g := w.game()
				w.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
					if fails(call) {
						return storetest.ErrInjected
					}
					return proceed()
				})
				start(w, "one")
				w.pass(20 * time.Second)
				w.Spy.Intercept(nil)
				w.wantCause(g, map[bool]protocol.Cause{true: status.CauseProberSilent, false: status.CausePending}[name == "every call"])
				w.pass(30 * time.Second)
				w.wantCause(g, status.CauseListed)
				if complaints := strings.Count(w.Logged.String(), "can't get its work"); complaints > 1 {
					t.Errorf("the prober complained %d times", complaints)
				}
			})
		})
	}
}

func TestAnIdleProberOnTheStoreReadsOnlyTheStampBetweenItsHalfMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.storeProber("")
		w.pass(time.Second)
		w.Spy.Drain()
		w.pass(time.Minute)
		calls := map[string]int{}
		for _, call := range w.Spy.Drain() {
			calls[string(call.Method)+" "+call.Keys[0].Kind.Name]++
		}
		wantCalls(t, calls, map[string]int{"get stamp": 120, "range server": 2, "get pulse": 2, "commit pulse": 2})
	})
}

func TestARecordFromWhenProbesWereOffIsNotProbedPastTheAllowlist(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		w.Settings.Probe = false
		g := w.gameAt(w.Approved(0), netip.MustParseAddrPort("100.64.0.1:2302"))
		w.Settings.Probe = true
		p := start(w, "one")
		w.pass(time.Second)
		if w.wantCause(g, status.CauseNoAnswer); len(p.Sent()) > 0 {
			t.Errorf("sent %+v", p.Sent())
		}
	})
}

func TestAServerOnTheProbersOwnNetworkDoesNotVouchForTheInternet(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		first, second := w.game(), w.game()
		for i := range byte(6) {
			w.gameAt(w.Approved(0), netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 168, 1, 1 + i}), 2302))
		}
		w.private = true
		start(w, "one")
		w.pass(time.Second)
		w.firewall(first)
		w.firewall(second)
		if w.wantListedFor(7 * time.Minute); w.health().Trouble != health.CutOff {
			t.Errorf("health has %+v", w.health())
		}
		w.open(second)
		w.pass(time.Minute)
		w.wantCause(first, status.CauseNoAnswer)
	})
}

func TestWithOnePublisherThereIsNoWitnessSoACutOffProbersVerdictStands(t *testing.T) {
	eachProber(t, func(_ *testing.T, w *world, start starter) {
		g := w.game()
		w.gameAt(g.operator, nthAddress(1))
		p := start(w, "one")
		w.pass(time.Second)
		p.Block(true)
		w.pass(5*time.Minute + 15*time.Second)
		w.wantCause(g, status.CauseNoAnswer)
		p.Block(false)
		w.pass(100 * time.Second)
		w.wantListedFor(time.Second)
	})
}

func TestASilentServerCannotStayListedByRestartingWithinEachRound(t *testing.T) {
	eachProber(t, func(t *testing.T, w *world, start starter) {
		g := w.game()
		start(w, "one")
		w.pass(time.Second)
		w.firewall(g)
		w.pass(280 * time.Second)
		w.games = nil // each run publishes once
		for range 8 {
			_, err := g.operator.Game(g.Instance).Publish(t.Context())
			w.Check(err)
			w.pass(5 * time.Second)
		}
		if w.listed(g) {
			t.Errorf("it is listed %s after its last answer", w.elapsed)
		}
	})
}
