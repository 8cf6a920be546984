package publish_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func (f fixture) wantProbe(answer protocol.PublishAnswer, probe protocol.ProbeStatus, listed bool) {
	f.t.Helper()
	if answer.Probe != probe || answer.Listed != listed || answer.Reachable != (probe == protocol.ProbeOK) {
		f.t.Fatalf("the answer is %+v, want probe %s and listed %t", answer, probe, listed)
	}
}

func (f fixture) wantDue(due bool) {
	f.t.Helper()
	if got := f.live()[0].ProbeDue(f.Now()); got != due {
		f.t.Fatalf("a probe is due: %t, want %t", got, due)
	}
}

func TestWhenAServerIsProbed(t *testing.T) {
	f := newFixture(t)
	game := f.Approved(0).Game("main")
	f.wantProbe(f.publish("", game), protocol.ProbePending, false)
	f.Probe(false)

	f.wait(59)
	answer := f.publish("", game)
	f.wantProbe(answer, protocol.ProbeFailed, false)
	if answer.ProbeAddress.String() != "8.8.4.4:2302" || !strings.HasPrefix(answer.Reason, "let UDP port 2302 through") {
		t.Errorf("a failed probe is answered with %+v", answer)
	}
	f.wait(1)
	f.wantDue(false) // not until it publishes
	f.wantProbe(f.publish("", game), protocol.ProbeFailed, false)
	f.wantDue(true)
	f.Probe(true)

	for range 5 {
		f.wantDue(false)
		f.wait(60)
		f.wantProbe(f.publish("", game), protocol.ProbeOK, true)
	}
	f.wantDue(true)
	f.wantListed(game)

	game.Port++
	f.wantProbe(f.publish("", game), protocol.ProbePending, false)
	f.wantListed()
}

func TestAReturningServerKeepsOnlyARecentProbe(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	f.start(o, "main")
	f.wait(300)
	f.wantProbe(f.publish("", o.Game("main")), protocol.ProbeOK, true)
	f.wait(91)
	f.wantProbe(f.publish("", o.Game("main")), protocol.ProbePending, false)
}

func TestARestartedServerIsListedOnceAtAFullQuota(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(2)
	first, second := f.start(o, "first"), f.start(o, "second")
	f.publish("", first)
	restarted := o.Game("first")
	f.wantProbe(f.publish("", restarted), protocol.ProbeOK, true)
	f.wantListed(restarted, second)
	for _, server := range f.live() {
		if server.ID == restarted.ID() && (server.Game.HostKey != restarted.Host.Public() || server.Game.Sequence != 1) {
			t.Errorf("the master holds %+v", server.Game)
		}
	}
}

func TestALowerSequenceRefreshesButDoesNotReplace(t *testing.T) {
	f := newFixture(t)
	game := f.start(f.Approved(0), "main")
	older := game.Next()
	f.publish("", game)
	f.wait(80)
	if answer := f.send("", game, older); len(answer.Warnings) != 1 || !strings.HasPrefix(answer.Warnings[0], "listing ") {
		t.Errorf("warnings: %q", answer.Warnings)
	}
	f.wait(80)
	if live := f.live(); len(live) != 1 || live[0].Game.Sequence != 3 {
		t.Errorf("live: %+v", live)
	}
}

func TestAListingMayBeAnHourOff(t *testing.T) {
	f := newFixture(t)
	game := f.Approved(0).Game("main")
	p := game.Next()
	f.wait(3600)
	f.send("", game, p)
	f.wait(1)
	f.send(protocol.CodeListing, game, p)
}

func TestWhenAQuotaFallsThoseAdmittedFirstStay(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(3)
	a, b, c := f.start(o, "a"), f.start(o, "b"), f.start(o, "c")
	f.wantChanged(f.Registry.SetQuota(t.Context(), admin, o.ID, 2))
	f.publish(protocol.CodeQuotaExceeded, c)
	f.publish("", b)
	f.publish("", o.Game("a"))
	f.wantListed(a, b)
	f.close(a)
	f.publish("", c)
	f.wantListed(b, c)
}

func TestOldRecordsMakeRoomUnlessFlagged(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(1)
	var games []*gamesim.Game
	for i := range 1 + servers.SpareRecords + 3 {
		games = append(games, f.start(o, protocol.Instance(fmt.Sprint(i))))
		f.close(games[i])
	}
	for _, dropped := range games[:3] {
		f.delete(protocol.CodeNotFound, o.Key, dropped.ID())
	}
	for _, kept := range games[3:] {
		f.hide(kept, true)
	}
	f.publish(protocol.CodeTooManyInstances, o.Game("another"))
	f.publish("", games[3])
}

func TestOnlyAnApprovedVisibleServerHoldsItsHostKey(t *testing.T) {
	f := newFixture(t)
	o, rival := f.Approved(0), f.Approved(0)
	host := f.start(o, "main")
	f.send("", f.secondKey(o).Game("again"), host.Next()) // its own publisher may carry it twice
	f.send(protocol.CodeListingTaken, rival.Game("copy"), host.Next())
	f.wantChanged(f.Registry.Suspend(t.Context(), admin, o.ID, "", 0))
	f.send("", rival.Game("copy"), host.Next())
	f.wantChanged(f.Registry.Resume(t.Context(), admin, o.ID))
	f.wantLive(rival.Game("copy"))
}

func TestHiddenAndTrustedServers(t *testing.T) {
	f := newFixture(t)
	game := f.Approved(0).Game("main")
	f.publish("", game)
	f.Probe(false)
	f.wantChanged(f.Servers.SetTrusted(t.Context(), admin, f.Ref(game.ID()), true))
	f.wantListed(game)
	f.wantProbe(f.publish("", game), protocol.ProbeSkipped, true)
	f.wantDue(false)

	f.wantChanged(f.Servers.Hide(t.Context(), admin, f.Ref(game.ID()), "bad name", 0))
	f.wantListed()
	f.Memory.Wipe(store.Live) // a flag is a decision, and outlives the record
	if answer := f.publish("", game); !answer.Hidden || answer.Listed || answer.Reason != "bad name" {
		t.Errorf("a hidden server is told %+v", answer)
	}
	f.hide(game, false)
	f.wantChanged(f.Servers.SetTrusted(t.Context(), admin, f.Ref(game.ID()), false))
	f.wantListed()
	f.wantDue(true)
}

func TestPolicyOnProbes(t *testing.T) {
	t.Run("off", func(t *testing.T) {
		f := newFixture(t, "PROBE=false")
		f.From = netip.MustParseAddr("100.64.0.1")
		f.wantProbe(f.publish("", f.Approved(0).Game("main")), protocol.ProbeOff, true)
	})
	t.Run("listing the unreachable", func(t *testing.T) {
		f := newFixture(t, "LIST_UNREACHABLE=true")
		game := f.Approved(0).Game("main")
		f.wantProbe(f.publish("", game), protocol.ProbePending, false)
		f.Probe(false)
		f.wantProbe(f.publish("", game), protocol.ProbeFailed, true)
		if f.Listed()[0].Reachable {
			t.Error("it is listed as reachable")
		}
	})
}

func TestOnlyAllowedAddressesAreProbed(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	for _, c := range []struct{ source, declared, probed string }{
		{"8.8.4.4", "", "8.8.4.4:2302"}, {"8.8.4.4", "1.1.1.1:7", "1.1.1.1:7"}, {"100.64.0.1", "1.1.1.1:8", "1.1.1.1:8"},
		{"10.0.0.1", "", "10.0.0.1:2302"}, {"10.0.0.1", "127.0.0.1:7", "127.0.0.1:7"},
		{"8.8.4.4", "127.0.0.1:7", ""}, {"8.8.4.4", "[::ffff:10.0.0.1]:7", ""},
		{"10.0.0.1", "169.254.169.254:80", ""}, {"100.64.0.1", "", ""},
	} {
		f.From = netip.MustParseAddr(c.source)
		game := o.Game("main")
		p := game.Next()
		p.Address, _ = netip.ParseAddrPort(c.declared)
		answer, err := game.Client.Publish(t.Context(), p)
		refusal, _ := errors.AsType[*protocol.Error](err)
		if c.probed == "" && (refusal == nil || refusal.Field != "address") ||
			c.probed != "" && answer.ProbeAddress.String() != c.probed {
			t.Errorf("%+v: %+v, %v", c, answer, err)
		}
	}
}

func TestAnAddressIsServedOnlyWithBothConsents(t *testing.T) {
	for _, setting := range []bool{false, true} {
		for _, declared := range []bool{false, true} {
			t.Run(fmt.Sprint(setting, declared), func(t *testing.T) {
				f := newFixture(t, fmt.Sprint("SERVE_ADDRESSES=", setting), "PROBE=false")
				f.Serve(routes.List, list.New)
				game := f.Approved(0).Game("main")
				p := game.Next()
				if declared {
					p.Address = netip.MustParseAddrPort("8.8.4.4:7")
				}
				f.send("", game, p)
				one, err := game.Client.Get(t.Context(), "/v1/servers/"+string(game.ID()))
				f.Check(errors.Join(err, game.Client.Verify(one)))
				if strings.Contains(string(one.Body), "8.8.4.4") != (setting && declared) {
					t.Errorf("served %s", one.Body)
				}
			})
		}
	}
}

func TestAServerPublishesEachFiveSecondsWithABurstOfTwo(t *testing.T) {
	f := newFixture(t, "PUBLISH_MIN_INTERVAL=5")
	game := f.start(f.Approved(0), "main")
	f.publish("", game)
	_, err := game.Publish(t.Context())
	if refusal, _ := errors.AsType[*protocol.Error](err); refusal == nil || refusal.RetryAfter != 5 {
		t.Fatalf("the third publish got %+v", refusal)
	}
	for range 3 {
		f.wait(4)
		f.publish(protocol.CodeRateLimited, game)
		f.wait(1)
		f.publish("", game)
	}
	f.close(game)
	f.wantLive()
}

func TestBudgetsByAddressAndByKey(t *testing.T) {
	f := newFixture(t, "PUBLISH_RATE=24")
	o, neighbour := f.Approved(0), f.Approved(0).Game("main")
	game := o.Game("main")
	for range 24 {
		f.publish("", game)
	}
	f.publish(protocol.CodeRateLimited, game)
	f.publish("", neighbour)
	f.From = netip.MustParseAddr("1.1.1.1")
	f.publish(protocol.CodeRateLimited, o.Game("main"))
	f.close(game) // closes have budgets of their own
	f.wait(60)
	f.publish("", game)
}

func TestForgeriesAndReplaysSpendNoBudgetOfTheKeys(t *testing.T) {
	f := newFixture(t, "PUBLISH_RATE=3")
	o := f.Approved(0)
	game := o.Game("main")
	body, _ := protocol.Marshal(game.Next())
	genuine, err := game.Client.SignedRequest(t.Context(), http.MethodPut, "/v1/servers/"+string(game.ID()), body)
	f.Check(err)
	for i, want := range []protocol.Code{
		"", protocol.CodeReplay, protocol.CodeReplay, protocol.CodeBadSignature, protocol.CodeBadSignature,
	} {
		f.From = netip.AddrFrom4([4]byte{1, 1, 1, byte(i)})
		if want == protocol.CodeBadSignature {
			body = append(body, ' ')
		}
		copied, _ := game.Client.Request(t.Context(), http.MethodPut, genuine.URL.Path, body)
		copied.Header = genuine.Header
		answer, err := f.Client(o.Key).Do(copied)
		f.Check(err)
		f.Want(want, answer.Err())
	}
	f.publish("", game)
	f.publish("", game)
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	f := newFixture(t, "PUBLIC_URL=http://master.test/halo")
	o := f.Approved(0)
	f.publish(protocol.CodeTLSRequired, o.Game("main"))
	f.delete(protocol.CodeTLSRequired, o.Key, o.Game("main").ID())
	f.From = netip.MustParseAddr("127.0.0.1")
	f.publish("", o.Game("main")) // signed with the path that it is served under
}

func TestAStoreFailureIsAlwaysInternal(t *testing.T) {
	for _, kind := range []store.Kind{store.KeyOwner, store.Nonce, store.Publisher, store.PublisherLock, store.Server} {
		t.Run(kind.Name, func(t *testing.T) {
			f := newFixture(t)
			game := f.Approved(0).Game("main")
			f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
				if call.Touches(kind) {
					return storetest.ErrInjected
				}
				return proceed()
			})
			_, err := game.Publish(t.Context())
			if refusal, _ := errors.AsType[*protocol.Error](
				err,
			); refusal == nil || refusal.Code != protocol.CodeInternal ||
				strings.Contains(refusal.Message, "injected") {
				t.Errorf("got %v", err)
			}
			if log := f.Logged.String(); !strings.Contains(log, "injected") || strings.Contains(log, f.From.String()) {
				t.Errorf("the log must have the cause and no address: %s", log)
			}
		})
	}
}

func TestAnUnreadableRecordCostsOnlyItsEntry(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	good, bad := f.start(o, "good"), f.start(o, "bad")
	items, _ := f.Memory.Get(t.Context(), servers.Ref{Publisher: o.ID, ID: bad.ID()}.Key())
	f.Check(f.Memory.Commit(t.Context(), items[0].Replace([]byte("rubbish"), 0)))
	f.wantListed(good)
	f.publish("", bad)
	f.Probe(true)
	f.wantListed(good, bad)
}

// The publishes wait in line for each other. On the real clock, a slow machine would make the last ones give up.
func TestOrdinaryPublishesRestoreTheList(t *testing.T) {
	t.Parallel()
	synctest.Test(t, ordinaryPublishesRestoreTheList)
}

func ordinaryPublishesRestoreTheList(t *testing.T) {
	f := newSerialFixture(t)
	var games []*gamesim.Game
	for range 128 {
		o := f.Approved(0)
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
			f.Check(<-failures)
		}
	}
	all()
	f.Probe(true)

	f.wait(200) // an outage
	f.wantListed()
	all()
	f.wantListed(games...)

	f.Memory.Wipe(store.Live)
	f.wantListed()
	all()
	f.Probe(true)
	f.wantListed(games...)
}

func TestARepeatedRefusalIsSeldomWritten(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(1)
	first, refused := f.start(o, "first"), o.Game("second")
	f.Spy.Drain()
	for range 30 {
		f.publish("", first)
		f.publish(protocol.CodeQuotaExceeded, refused)
		f.wait(30)
	}
	writes := 0
	for _, call := range f.Spy.Drain() {
		if call.Method == storetest.Commit && call.Touches(store.Refusal) {
			writes++
		}
	}
	if writes != 2 || f.Logged.String() != "" {
		t.Errorf("15 minutes of refusals cost %d writes, and logged %q", writes, f.Logged)
	}
}
