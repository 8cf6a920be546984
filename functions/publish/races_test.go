package publish_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

func TestAPublishThatRetriesDoesNotReopenAClosedServer(t *testing.T) {
	f := newFixture(t)
	game := f.start(f.Approved(0), "main")
	f.Spy.Before(writesServer, func() { f.close(game) })
	if answer := f.publish("", game); !answer.Closed || answer.Listed {
		t.Errorf("the overtaken publish got %+v", answer)
	}
	f.wantLive()
	f.publish("", game)
	f.wantListed(game)
}

func TestACloseThatRetriesDoesNotCloseALaterRun(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	game := f.start(o, "main")
	f.Spy.Before(writesServer, func() { f.publish("", o.Game("main")) })
	f.close(game)
	f.wantListed(game)
}

func TestAPublishIsAppliedOnceThoughItsAnswerIsLost(t *testing.T) {
	f := newFixture(t, "PUBLISH_MIN_INTERVAL=5")
	game := f.start(f.Approved(0), "main")
	var once sync.Once
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) (err error) {
		err = proceed()
		if writesServer(call) {
			once.Do(func() { err = store.ErrConflict }) // as when the SDK repeats a commit that was made
		}
		return err
	})
	f.publish("", game) // a second application would be rate_limited
}

func TestACloseOfAnUnknownServerTurnsAwayItsFirstPublish(t *testing.T) {
	f := newFixture(t)
	game := f.Approved(0).Game("main")
	f.Spy.Before(writesServer, func() { f.close(game) })
	f.publish("", game)
	f.wantLive()
	for _, left := range []int{1, 0} {
		f.wait(31)
		f.Check(f.Servers.Purge(t.Context()))
		// Counting expired items too, which DynamoDB would go on reading.
		if items := slices.DeleteFunc(
			f.Memory.Items(store.Live),
			func(it store.Item) bool { return it.Kind != store.Server },
		); len(
			items,
		) != left {
			t.Errorf("%d records are left, want %d", len(items), left)
		}
	}
}

func TestAPublishDelayedByAColdStartDoesNotUndoALaterClose(t *testing.T) {
	f := newFixture(t)
	game, seen := f.start(f.Approved(0), "main"), f.Now().Add(time.Second)
	f.wait(2)
	f.close(game)
	cold := publish.New(f.Twin().Master).Handler
	*f.Router = *api.NewRouter(f.Web)
	f.Router.Add(routes.Publish, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		caller := api.CallerOf(r)
		caller.Arrived = seen
		cold.ServeHTTP(out, api.WithCaller(r, caller))
	}))
	f.publish("", game)
	f.wantLive()
}

func TestARecordDroppedForRoomStillTurnsAwayAnEarlierPublish(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(1)
	game := f.start(o, "main")
	f.Spy.Before(writesServer, func() {
		f.close(game)
		for i := range 1 + servers.SpareRecords {
			f.close(f.start(o, protocol.Instance(fmt.Sprint(i))))
		}
	})
	f.publish("", game)
	f.wantLive()
}

func TestAPublishThatRetriesIsJudgedByThePublisherAsItIsThen(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	f.Spy.Before(writesServer, func() { f.wantChanged(f.Registry.Suspend(t.Context(), admin, o.ID, "", 0)) })
	f.publish(protocol.CodePublisherSuspended, o.Game("main"))
}

func TestAServerIsNotPutOutByAQuotaThatHasRisenAgain(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(2)
	first, second := f.start(o, "first"), f.start(o, "second")
	f.wantChanged(f.Registry.SetQuota(t.Context(), admin, o.ID, 1))
	f.Spy.Before(writesServer, func() { f.wantChanged(f.Registry.SetQuota(t.Context(), admin, o.ID, 2)) })
	f.publish("", second)
	f.wantListed(first, second)
}

func TestAHeartbeatInFlightDoesNotKeepAHostKeyThatWasTakenAsItExpired(t *testing.T) {
	f := newFixture(t)
	host, rival := f.start(f.Approved(0), "main"), f.Approved(0).Game("copy")
	f.wait(90)
	f.Spy.Before(writesServer, func() {
		f.wait(1)
		f.send("", rival, host.Next())
	})
	f.publish(protocol.CodeListingTaken, host)
	f.wantLive(rival)
}

// lagging is a store whose next range of servers doesn't show one record yet,
// as DynamoDB's may not while a transaction is being applied.
type lagging struct {
	store.Store
	unseen store.Key
	once   sync.Once
}

func (l *lagging) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := l.Store.Range(ctx, q)
	for i, it := range items {
		if it.Key == l.unseen {
			l.once.Do(func() { items = append(items[:i:i], items[i+1:]...) })
		}
	}
	return items, err
}

// lag hands requests to another process, which misses the given server the first time that it looks.
func (f fixture) lag(unseen servers.Ref) {
	parts := f.Parts
	parts.Store = &lagging{Store: f.Spy, unseen: unseen.Key()}
	process := master.New(parts)
	*f.Router = *api.NewRouter(process.Web)
	f.Router.Add(routes.Publish, publish.New(process).Handler)
}

func TestSeeingTheLockBeforeItsRecordDoesNotPassTheQuota(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(1)
	first := f.start(o, "first")
	f.lag(servers.Ref{Publisher: o.ID, ID: first.ID()})
	f.publish(protocol.CodeQuotaExceeded, o.Game("second"))
}

func TestSeeingTheClaimBeforeItsRecordDoesNotShareAHostKey(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	host := f.start(o, "main")
	f.lag(servers.Ref{Publisher: o.ID, ID: host.ID()})
	f.send(protocol.CodeListingTaken, f.Approved(0).Game("copy"), host.Next())
}

func TestUpkeepSeeingAGuardBeforeItsRecordLeavesTheGuard(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	host := f.start(o, "main")
	parts := f.Parts
	for range 2 { // one lag for each of upkeep's two reads
		parts.Store = &lagging{Store: parts.Store, unseen: servers.Ref{Publisher: o.ID, ID: host.ID()}.Key()}
	}
	f.Check(master.New(parts).Servers.Purge(t.Context()))
	if f.count(store.PublisherLock) != 1 || f.count(store.HostKeyLock) != 1 {
		t.Error("a guard of a live server was deleted")
	}
}

func TestRacingAdmissionsAreDecidedOneAfterTheOther(t *testing.T) {
	for want, rival := range map[protocol.Code]func(f fixture, o mastertest.Operator, p protocol.Publish){
		protocol.CodeQuotaExceeded: func(f fixture, o mastertest.Operator, _ protocol.Publish) { f.publish("", o.Game("other")) },
		protocol.CodeInstanceTaken: func(f fixture, o mastertest.Operator, _ protocol.Publish) { f.publish("", o.Game("main")) },
		protocol.CodeListingTaken: func(f fixture, _ mastertest.Operator, p protocol.Publish) {
			f.send("", f.Approved(0).Game("copy"), p)
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			f := newFixture(t)
			o := f.Approved(1)
			game, sameWithAnotherKey := o.Game("main"), f.secondKey(o)
			p := game.Next()
			f.Spy.Before(writesServer, func() { rival(f, sameWithAnotherKey, p) })
			f.send(want, game, p)
		})
	}
}

func TestAnAdmissionDoesNotLandAfterTheQuotaFell(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(2)
	first := f.start(o, "first")
	f.Spy.Before(writesServer, func() { f.wantChanged(f.Registry.SetQuota(t.Context(), admin, o.ID, 1)) })
	f.publish(protocol.CodeQuotaExceeded, o.Game("second"))
	f.wantLive(first)
}

func TestAHeartbeatInFlightDoesNotReviveAServerWhoseSlotWasTaken(t *testing.T) {
	for want, instance := range map[protocol.Code]protocol.Instance{
		protocol.CodeQuotaExceeded: "other", protocol.CodeInstanceTaken: "main",
	} {
		t.Run(string(want), func(t *testing.T) {
			f := newFixture(t)
			o := f.Approved(map[protocol.Instance]int{"other": 1, "main": 4}[instance])
			old, successor := f.start(o, "main"), f.secondKey(o).Game(instance)
			f.wait(90)
			f.Spy.Before(writesServer, func() {
				f.wait(1)
				f.publish("", successor)
			})
			f.publish(want, old)
			f.wantLive(successor)
		})
	}
}

func TestATakeoverClearsEveryRecordWithTheHostKey(t *testing.T) {
	f := newFixture(t)
	copier, host := f.Approved(0), f.Approved(0).Game("main")
	copied, one, two := host.Next(), copier.Game("one"), copier.Game("two")
	for range 2 {
		f.send("", one, copied)
		f.send("", two, copied)
		f.publish(protocol.CodeListingTaken, host)
		f.wait(46)
	}
	f.send(protocol.CodeListingTaken, host, copied) // only a newer listing takes it
	f.publish("", host)
	f.wantLive(host)
	f.send(protocol.CodeListingTaken, one, copied)
	f.send(protocol.CodeListingTaken, two, copied)

	disputes, err := f.Servers.Disputes(t.Context())
	takeovers := 0
	for _, d := range disputes {
		if d.Takeover && d.Rival.ID == host.ID() {
			takeovers++
		}
	}
	if err != nil || len(disputes) != 3 || takeovers != 2 {
		t.Errorf("disputes: %+v, %v", disputes, err)
	}
}

func TestACopierCannotRenewItsHold(t *testing.T) {
	for what, trick := range map[string]func(f fixture, copier mastertest.Operator, copied protocol.Publish){
		"by changing instance": func(f fixture, copier mastertest.Operator, copied protocol.Publish) {
			f.send("", copier.Game("two"), copied)
		},
		"by closing and returning": func(f fixture, copier mastertest.Operator, copied protocol.Publish) {
			f.close(copier.Game("one"))
			f.send("", copier.Game("one"), copied)
		},
		"by moving to another host key and back": func(f fixture, copier mastertest.Operator, copied protocol.Publish) {
			f.publish("", copier.Game("one"))
			f.send("", copier.Game("one"), copied)
		},
	} {
		t.Run(what, func(t *testing.T) {
			f := newFixture(t)
			copier, host := f.Approved(0), f.Approved(0).Game("main")
			f.send("", copier.Game("one"), host.Next())
			copied := host.Next()
			if what != "by changing instance" { // that copier's is a heartbeat, which the claim doesn't see
				f.close(copier.Game("one"))
			}
			f.send("", copier.Game("one"), copied)
			f.wait(80)
			trick(f, copier, copied)
			f.wait(11)
			f.publish("", host)
			f.wantLive(host)
		})
	}
}

func TestGuardsOutlastUpkeepWhileTheyGuardASlot(t *testing.T) {
	f := newFixture(t)
	host := f.start(f.Approved(0), "main")
	for range 3 * 24 * 60 { // days of heartbeats, which never rewrite a guard
		f.wait(60)
		f.publish("", host)
	}
	f.wait(90)
	f.Spy.Before(writesServer, func() {
		f.wait(1)
		f.Check(f.Servers.Purge(t.Context())) // expired, but its heartbeat is in flight
	})
	f.publish("", host)
	f.send(protocol.CodeListingTaken, f.Approved(0).Game("copy"), host.Next())

	f.close(host)
	f.Check(f.Servers.Purge(t.Context()))
	if locks, claims := f.count(store.PublisherLock), f.count(store.HostKeyLock); locks+claims != 0 {
		t.Errorf("%d locks and %d claims guard nothing", locks, claims)
	}
}

func TestUnhidingNeverGivesAHostKeyTwoPublishers(t *testing.T) {
	f := newFixture(t)
	copier, host := f.start(f.Approved(0), "copy"), f.Approved(0).Game("main")
	f.hide(copier, true)
	f.send("", copier, host.Next()) // hidden, it writes the claim
	f.publish("", host)             // and anyone may take it
	f.send(protocol.CodeListingTaken, copier, host.Next())
	f.hide(copier, false)
	f.wantLive(host)
}

func TestAStaleResultChangesNothing(t *testing.T) {
	for what, event := range map[string]func(f fixture, o mastertest.Operator, p protocol.Publish){
		"a restart": func(f fixture, o mastertest.Operator, _ protocol.Publish) { f.publish("", o.Game("main")) },
		"a new address": func(f fixture, o mastertest.Operator, p protocol.Publish) {
			p.TunnelPort++
			f.send("", o.Game("main"), p)
		},
		"a return to life": func(f fixture, o mastertest.Operator, p protocol.Publish) {
			f.close(o.Game("main"))
			f.send("", o.Game("main"), p)
		},
		"another result": func(f fixture, _ mastertest.Operator, _ protocol.Publish) {
			f.Check(f.Servers.ApplyResult(f.t.Context(), f.live()[0].Round(), servers.ProbeResult{Answered: true}))
		},
		"a wipe": func(f fixture, o mastertest.Operator, p protocol.Publish) {
			f.Memory.Wipe(store.Live)
			f.wait(1)
			f.send("", o.Game("main"), p)
			f.Probe(true)
		},
	} {
		t.Run(what, func(t *testing.T) {
			f := newFixture(t)
			o := f.Approved(0)
			game := f.start(o, "main")
			stale := f.live()[0].Round()
			event(f, o, game.Next())
			f.Check(f.Servers.ApplyResult(t.Context(), stale, servers.ProbeResult{}))
			if probe := f.live()[0].Probe; probe.Status == protocol.ProbeFailed {
				t.Errorf("the probe is %+v", probe)
			}
		})
	}
}

func TestAResultDoesNotReopenAClosedServer(t *testing.T) {
	f := newFixture(t)
	game := f.Approved(0).Game("main")
	f.publish("", game)
	f.Spy.Before(writesServer, func() { f.close(game) })
	f.Probe(true)
	f.wantLive()
}

func TestASnapshotEndsWhenItsFirstEntryExpires(t *testing.T) {
	f := newFixture(t)
	game := f.start(f.Approved(0), "main")
	f.wait(90)
	f.wantListed(game)
	f.wait(1)
	f.wantListed()
}

func TestARequestAfterACloseDoesNotJoinARebuildFromBeforeIt(t *testing.T) {
	f := newFixture(t)
	game := f.start(f.Approved(0), "main")
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		err := proceed()
		if call.Method == storetest.Range { // the rebuild has read the server, and is not done
			f.Spy.Intercept(nil)
			f.close(game)
			f.wantListed() // if it joined, it would wait for this very call
		}
		return err
	})
	f.Listed()
	f.wantListed() // nor may the slow rebuild's result serve later requests
}

func TestRewritesThatDoNotFitATransactionGoFirst(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(250)
	for i := range 250 {
		f.publish("", o.Game(protocol.Instance(fmt.Sprint(i))))
	}
	f.wantChanged(f.Registry.SetQuota(t.Context(), admin, o.ID, 1))
	f.wait(91)
	game := f.start(o, "new")
	f.wantListed(game)
	if n := f.count(store.Server); n != 1+servers.SpareRecords {
		t.Errorf("the publisher has %d records", n)
	}
}

func TestALostAnswerIsNeverAReplay(t *testing.T) {
	for _, fault := range []error{storetest.ErrInjected, store.ErrBusy} {
		t.Run(fault.Error(), func(t *testing.T) {
			f := newFixture(t)
			game := f.start(f.Approved(0), "main")
			var once sync.Once
			f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) (err error) {
				err = proceed()
				if call.Touches(store.Nonce) {
					once.Do(func() { err = errors.Join(err, fault) })
				}
				return err
			})
			f.publish("", game)
		})
	}
}
