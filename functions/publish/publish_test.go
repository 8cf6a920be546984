package publish_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func (w world) wantProbe(answer protocol.PublishAnswer, probe protocol.ProbeStatus, listed bool) {
	w.t.Helper()
	if answer.Probe != probe || answer.Listed != listed || answer.Reachable != (probe == protocol.ProbeOK) {
		w.t.Fatalf("the answer is %+v, want probe %s and listed %t", answer, probe, listed)
	}
}

func (w world) wantDue(due bool) {
	w.t.Helper()
	if got := w.live()[0].ProbeDue(w.Now()); got != due {
		w.t.Fatalf("a probe is due: %t, want %t", got, due)
	}
}

func TestWhenAServerIsProbed(t *testing.T) {
	w := newWorld(t)
	game := w.Approved(0).Game("main")
	w.wantProbe(w.publish("", game), protocol.ProbePending, false)
	w.Probe(false)

	w.wait(59)
	answer := w.publish("", game)
	w.wantProbe(answer, protocol.ProbeFailed, false)
	if answer.ProbeAddress.String() != "8.8.4.4:2302" || !strings.HasPrefix(answer.Reason, "let UDP port 2302 through") {
		t.Errorf("a failed probe is answered with %+v", answer)
	}
	w.wait(1)
	w.wantDue(false) // not until it publishes
	w.wantProbe(w.publish("", game), protocol.ProbeFailed, false)
	w.wantDue(true)
	w.Probe(true)

	for range 5 {
		w.wantDue(false)
		w.wait(60)
		w.wantProbe(w.publish("", game), protocol.ProbeOK, true)
	}
	w.wantDue(true)
	w.wantListed(game)

	game.Port++
	w.wantProbe(w.publish("", game), protocol.ProbePending, false)
	w.wantListed()
}

func TestAReturningServerKeepsOnlyARecentProbe(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	w.start(o, "main")
	w.wait(300)
	w.wantProbe(w.publish("", o.Game("main")), protocol.ProbeOK, true)
	w.wait(91)
	w.wantProbe(w.publish("", o.Game("main")), protocol.ProbePending, false)
}

func TestARestartedServerIsListedOnceAtAFullQuota(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(2)
	first, second := w.start(o, "first"), w.start(o, "second")
	w.publish("", first)
	restarted := o.Game("first")
	w.wantProbe(w.publish("", restarted), protocol.ProbeOK, true)
	w.wantListed(restarted, second)
	for _, server := range w.live() {
		if server.ID == restarted.ID() && (server.Game.HostKey != restarted.Host.Public() || server.Game.Sequence != 1) {
			t.Errorf("the master holds %+v", server.Game)
		}
	}
}

func TestALowerSequenceRefreshesButDoesNotReplace(t *testing.T) {
	w := newWorld(t)
	game := w.start(w.Approved(0), "main")
	older := game.Next()
	w.publish("", game)
	w.wait(80)
	if answer := w.send("", game, older); len(answer.Warnings) != 1 || !strings.HasPrefix(answer.Warnings[0], "listing ") {
		t.Errorf("warnings: %q", answer.Warnings)
	}
	w.wait(80)
	if live := w.live(); len(live) != 1 || live[0].Game.Sequence != 3 {
		t.Errorf("live: %+v", live)
	}
}

func TestAListingMayBeAnHourOff(t *testing.T) {
	w := newWorld(t)
	game := w.Approved(0).Game("main")
	p := game.Next()
	w.wait(3600)
	w.send("", game, p)
	w.wait(1)
	w.send(protocol.CodeListing, game, p)
}

func TestWhenAQuotaFallsThoseAdmittedFirstStay(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(3)
	a, b, c := w.start(o, "a"), w.start(o, "b"), w.start(o, "c")
	w.did(w.Registry.SetQuota(t.Context(), admin, o.ID, 2))
	w.publish(protocol.CodeQuotaExceeded, c)
	w.publish("", b)
	w.publish("", o.Game("a"))
	w.wantListed(a, b)
	w.close(a)
	w.publish("", c)
	w.wantListed(b, c)
}

func TestOldRecordsMakeRoomUnlessFlagged(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(1)
	var games []*gamesim.Game
	for i := range 1 + servers.SpareRecords + 3 {
		games = append(games, w.start(o, protocol.Instance(fmt.Sprint(i))))
		w.close(games[i])
	}
	for _, dropped := range games[:3] {
		w.delete(protocol.CodeNotFound, o.Key, dropped.ID())
	}
	for _, kept := range games[3:] {
		w.hide(kept, true)
	}
	w.publish(protocol.CodeTooManyInstances, o.Game("another"))
	w.publish("", games[3])
}

func TestOnlyAnApprovedVisibleServerHoldsItsHostKey(t *testing.T) {
	w := newWorld(t)
	o, rival := w.Approved(0), w.Approved(0)
	host := w.start(o, "main")
	w.send("", w.secondKey(o).Game("again"), host.Next()) // its own publisher may carry it twice
	w.send(protocol.CodeListingTaken, rival.Game("copy"), host.Next())
	w.did(w.Registry.Suspend(t.Context(), admin, o.ID, ""))
	w.send("", rival.Game("copy"), host.Next())
	w.did(w.Registry.Resume(t.Context(), admin, o.ID))
	w.wantLive(rival.Game("copy"))
}

func TestHiddenAndTrustedServers(t *testing.T) {
	w := newWorld(t)
	game := w.Approved(0).Game("main")
	w.publish("", game)
	w.Probe(false)
	w.did(w.Servers.SetTrusted(t.Context(), admin, w.Ref(game.ID()), true))
	w.wantListed(game)
	w.wantProbe(w.publish("", game), protocol.ProbeSkipped, true)
	w.wantDue(false)

	w.did(w.Servers.SetHidden(t.Context(), admin, w.Ref(game.ID()), true, "bad name"))
	w.wantListed()
	w.Memory.Wipe(store.Live) // a flag is a decision, and outlives the record
	if answer := w.publish("", game); !answer.Hidden || answer.Listed || answer.Reason != "bad name" {
		t.Errorf("a hidden server is told %+v", answer)
	}
	w.hide(game, false)
	w.did(w.Servers.SetTrusted(t.Context(), admin, w.Ref(game.ID()), false))
	w.wantListed()
	w.wantDue(true)
}

func TestPolicyOnProbes(t *testing.T) {
	t.Run("off", func(t *testing.T) {
		w := newWorld(t, "PROBE=false")
		w.From = netip.MustParseAddr("100.64.0.1")
		w.wantProbe(w.publish("", w.Approved(0).Game("main")), protocol.ProbeOff, true)
	})
	t.Run("listing the unreachable", func(t *testing.T) {
		w := newWorld(t, "LIST_UNREACHABLE=true")
		game := w.Approved(0).Game("main")
		w.wantProbe(w.publish("", game), protocol.ProbePending, false)
		w.Probe(false)
		w.wantProbe(w.publish("", game), protocol.ProbeFailed, true)
		if w.Listed()[0].Reachable {
			t.Error("it is listed as reachable")
		}
	})
}

func TestOnlyAllowedAddressesAreProbed(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	for _, c := range []struct{ source, declared, probed string }{
		{"8.8.4.4", "", "8.8.4.4:2302"}, {"8.8.4.4", "1.1.1.1:7", "1.1.1.1:7"}, {"100.64.0.1", "1.1.1.1:8", "1.1.1.1:8"},
		{"10.0.0.1", "", "10.0.0.1:2302"}, {"10.0.0.1", "127.0.0.1:7", "127.0.0.1:7"},
		{"8.8.4.4", "127.0.0.1:7", ""}, {"8.8.4.4", "[::ffff:10.0.0.1]:7", ""}, {"10.0.0.1", "169.254.169.254:80", ""}, {"100.64.0.1", "", ""},
	} {
		w.From = netip.MustParseAddr(c.source)
		game := o.Game("main")
		p := game.Next()
		p.Address, _ = netip.ParseAddrPort(c.declared)
		answer, err := game.Client.Publish(t.Context(), p)
		refusal, _ := errors.AsType[*protocol.Error](err)
		if c.probed == "" && (refusal == nil || refusal.Field != "address") || c.probed != "" && answer.ProbeAddress.String() != c.probed {
			t.Errorf("%+v: %+v, %v", c, answer, err)
		}
	}
}

func TestAnAddressIsServedOnlyWithBothConsents(t *testing.T) {
	for _, setting := range []bool{false, true} {
		for _, declared := range []bool{false, true} {
			t.Run(fmt.Sprint(setting, declared), func(t *testing.T) {
				w := newWorld(t, fmt.Sprint("SERVE_ADDRESSES=", setting), "PROBE=false")
				game := w.Approved(0).Game("main")
				p := game.Next()
				if declared {
					p.Address = netip.MustParseAddrPort("8.8.4.4:7")
				}
				w.send("", game, p)
				one, err := game.Client.Get(t.Context(), "/v1/servers/"+string(game.ID()))
				w.Check(errors.Join(err, game.Client.Verify(one)))
				if strings.Contains(string(one.Body), "8.8.4.4") != (setting && declared) {
					t.Errorf("served %s", one.Body)
				}
			})
		}
	}
}

func TestAServerPublishesEachFiveSecondsWithABurstOfTwo(t *testing.T) {
	w := newWorld(t, "PUBLISH_MIN_INTERVAL=5")
	game := w.start(w.Approved(0), "main")
	w.publish("", game)
	_, err := game.Publish(t.Context())
	if refusal, _ := errors.AsType[*protocol.Error](err); refusal == nil || refusal.RetryAfter != 5 {
		t.Fatalf("the third publish got %+v", refusal)
	}
	for range 3 {
		w.wait(4)
		w.publish(protocol.CodeRateLimited, game)
		w.wait(1)
		w.publish("", game)
	}
	w.close(game)
	w.wantLive()
}

func TestBudgetsByAddressAndByKey(t *testing.T) {
	w := newWorld(t, "PUBLISH_RATE=24")
	o, neighbour := w.Approved(0), w.Approved(0).Game("main")
	game := o.Game("main")
	for range 24 {
		w.publish("", game)
	}
	w.publish(protocol.CodeRateLimited, neighbour)
	w.From = netip.MustParseAddr("1.1.1.1")
	w.publish(protocol.CodeRateLimited, o.Game("main"))
	w.close(game) // closes have budgets of their own
	w.wait(60)
	w.publish("", game)
}

func TestForgeriesAndReplaysSpendNoBudgetOfTheKeys(t *testing.T) {
	w := newWorld(t, "PUBLISH_RATE=3")
	o := w.Approved(0)
	game := o.Game("main")
	body, _ := protocol.Marshal(game.Next())
	genuine, err := game.Client.SignedRequest(t.Context(), http.MethodPut, "/v1/servers/"+string(game.ID()), body)
	w.Check(err)
	for i, want := range []protocol.Code{"", protocol.CodeReplay, protocol.CodeReplay, protocol.CodeBadSignature, protocol.CodeBadSignature} {
		w.From = netip.AddrFrom4([4]byte{1, 1, 1, byte(i)})
		if want == protocol.CodeBadSignature {
			body = append(body, ' ')
		}
		copied, _ := game.Client.Request(t.Context(), http.MethodPut, genuine.URL.Path, body)
		copied.Header = genuine.Header
		answer, err := w.Client(o.Key).Do(copied)
		w.Check(err)
		w.Want(want, answer.Err())
	}
	w.publish("", game)
	w.publish("", game)
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	w := newWorld(t, "PUBLIC_URL=http://master.test/halo")
	o := w.Approved(0)
	w.publish(protocol.CodeTLSRequired, o.Game("main"))
	w.delete(protocol.CodeTLSRequired, o.Key, o.Game("main").ID())
	w.From = netip.MustParseAddr("127.0.0.1")
	w.publish("", o.Game("main")) // signed with the path that it is served under
}

func TestAStoreFailureIsAlwaysInternal(t *testing.T) {
	for _, kind := range []store.Kind{store.KeyOwner, store.Nonce, store.Publisher, store.Lock, store.Server} {
		t.Run(kind.Name, func(t *testing.T) {
			w := newWorld(t)
			game := w.Approved(0).Game("main")
			w.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
				if call.Touches(kind) {
					return storetest.ErrInjected
				}
				return proceed()
			})
			_, err := game.Publish(t.Context())
			if refusal, _ := errors.AsType[*protocol.Error](err); refusal == nil || refusal.Code != protocol.CodeInternal || strings.Contains(refusal.Message, "injected") {
				t.Errorf("got %v", err)
			}
			if log := w.Logged.String(); !strings.Contains(log, "injected") || strings.Contains(log, w.From.String()) {
				t.Errorf("the log must have the cause and no address: %s", log)
			}
		})
	}
}

func TestAnUnreadableRecordCostsOnlyItsEntry(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	good, bad := w.start(o, "good"), w.start(o, "bad")
	items, _ := w.Memory.Get(t.Context(), servers.Ref{Publisher: o.ID, ID: bad.ID()}.Key())
	w.Check(w.Memory.Commit(t.Context(), items[0].Replace([]byte("rubbish"), 0)))
	w.wantListed(good)
	w.publish("", bad)
	w.Probe(true)
	w.wantListed(good, bad)
}

func TestOrdinaryPublishesRestoreTheList(t *testing.T) {
	w := newWorld(t)
	var games []*gamesim.Game
	for range 128 {
		o := w.Approved(0)
		games = append(games, o.Game("a"), o.Game("b"), o.Game("c"), o.Game("d"))
	}
	all := func() {
		failures := make(chan error)
		for _, game := range games {
			go func() {
				_, err := game.Publish(t.Context())
				failures <- err
			}()
		}
		for range games {
			w.Check(<-failures)
		}
	}
	all()
	w.Probe(true)

	w.wait(200) // an outage
	w.wantListed()
	all()
	w.wantListed(games...)

	w.Memory.Wipe(store.Live)
	w.wantListed()
	all()
	w.Probe(true)
	w.wantListed(games...)
}

func TestARepeatedRefusalIsSeldomWritten(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(1)
	first, refused := w.start(o, "first"), o.Game("second")
	w.Spy.Drain()
	for range 30 {
		w.publish("", first)
		w.publish(protocol.CodeQuotaExceeded, refused)
		w.wait(30)
	}
	writes := 0
	for _, call := range w.Spy.Drain() {
		if call.Method == storetest.Commit && call.Touches(store.Refusal) {
			writes++
		}
	}
	if writes != 2 || w.Logged.String() != "" {
		t.Errorf("15 minutes of refusals cost %d writes, and logged %q", writes, w.Logged)
	}
}
