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
	w := newWorld(t)
	game := w.start(w.Approved(0), "main")
	w.Spy.Before(writesServer, func() { w.close(game) })
	if answer := w.publish("", game); !answer.Closed || answer.Listed {
		t.Errorf("the overtaken publish got %+v", answer)
	}
	w.wantLive()
	w.publish("", game)
	w.wantListed(game)
}

func TestACloseThatRetriesDoesNotCloseALaterRun(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	game := w.start(o, "main")
	w.Spy.Before(writesServer, func() { w.publish("", o.Game("main")) })
	w.close(game)
	w.wantListed(game)
}

func TestAPublishIsAppliedOnceThoughItsAnswerIsLost(t *testing.T) {
	w := newWorld(t, "PUBLISH_MIN_INTERVAL=5")
	game := w.start(w.Approved(0), "main")
	var once sync.Once
	w.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) (err error) {
		if err = proceed(); writesServer(call) {
			once.Do(func() { err = store.ErrConflict }) // as when the SDK repeats a commit that was made
		}
		return err
	})
	w.publish("", game) // a second application would be rate_limited
}

func TestACloseOfAnUnknownServerTurnsAwayItsFirstPublish(t *testing.T) {
	w := newWorld(t)
	game := w.Approved(0).Game("main")
	w.Spy.Before(writesServer, func() { w.close(game) })
	w.publish("", game)
	w.wantLive()
	for _, left := range []int{1, 0} {
		w.wait(31)
		w.Check(w.Servers.Purge(t.Context()))
		// Counting expired items too, which DynamoDB would go on reading.
		if items := slices.DeleteFunc(w.Memory.Items(store.Live), func(it store.Item) bool { return it.Kind != store.Server }); len(items) != left {
			t.Errorf("%d records are left, want %d", len(items), left)
		}
	}
}

func TestAPublishDelayedByAColdStartDoesNotUndoALaterClose(t *testing.T) {
	w := newWorld(t)
	game, seen := w.start(w.Approved(0), "main"), w.Now().Add(time.Second)
	w.wait(2)
	w.close(game)
	cold := publish.New(w.Twin().Master).Handler
	*w.Router = *api.NewRouter(w.Master.Master)
	w.Router.Add(routes.Publish, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		caller := api.CallerOf(r)
		caller.Arrived = seen
		cold.ServeHTTP(out, api.WithCaller(r, caller))
	}))
	w.publish("", game)
	w.wantLive()
}

func TestARecordDroppedForRoomStillTurnsAwayAnEarlierPublish(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(1)
	game := w.start(o, "main")
	w.Spy.Before(writesServer, func() {
		w.close(game)
		for i := range 1 + servers.SpareRecords {
			w.close(w.start(o, protocol.Instance(fmt.Sprint(i))))
		}
	})
	w.publish("", game)
	w.wantLive()
}

func TestAPublishThatRetriesIsJudgedByThePublisherAsItIsThen(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	w.Spy.Before(writesServer, func() { w.did(w.Registry.Suspend(t.Context(), admin, o.ID, "")) })
	w.publish(protocol.CodePublisherSuspended, o.Game("main"))
}

func TestAServerIsNotPutOutByAQuotaThatHasRisenAgain(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(2)
	first, second := w.start(o, "first"), w.start(o, "second")
	w.did(w.Registry.SetQuota(t.Context(), admin, o.ID, 1))
	w.Spy.Before(writesServer, func() { w.did(w.Registry.SetQuota(t.Context(), admin, o.ID, 2)) })
	w.publish("", second)
	w.wantListed(first, second)
}

func TestAHeartbeatInFlightDoesNotKeepAHostKeyThatWasTakenAsItExpired(t *testing.T) {
	w := newWorld(t)
	host, rival := w.start(w.Approved(0), "main"), w.Approved(0).Game("copy")
	w.wait(90)
	w.Spy.Before(writesServer, func() {
		w.wait(1)
		w.send("", rival, host.Next())
	})
	w.publish(protocol.CodeListingTaken, host)
	w.wantLive(rival)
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
func (w world) lag(unseen servers.Ref) {
	parts := w.Parts
	parts.Store = &lagging{Store: w.Spy, unseen: unseen.Key()}
	process := master.New(parts)
	*w.Router = *api.NewRouter(process)
	w.Router.Add(routes.Publish, publish.New(process).Handler)
}

func TestSeeingTheLockBeforeItsRecordDoesNotPassTheQuota(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(1)
	first := w.start(o, "first")
	w.lag(servers.Ref{Publisher: o.ID, ID: first.ID()})
	w.publish(protocol.CodeQuotaExceeded, o.Game("second"))
}

func TestSeeingTheClaimBeforeItsRecordDoesNotShareAHostKey(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	host := w.start(o, "main")
	w.lag(servers.Ref{Publisher: o.ID, ID: host.ID()})
	w.send(protocol.CodeListingTaken, w.Approved(0).Game("copy"), host.Next())
}

func TestUpkeepSeeingAGuardBeforeItsRecordLeavesTheGuard(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	host := w.start(o, "main")
	parts := w.Parts
	for range 2 { // one lag for each of upkeep's two reads
		parts.Store = &lagging{Store: parts.Store, unseen: servers.Ref{Publisher: o.ID, ID: host.ID()}.Key()}
	}
	w.Check(master.New(parts).Servers.Purge(t.Context()))
	if w.count(store.Lock) != 1 || w.count(store.Claim) != 1 {
		t.Error("a guard of a live server was deleted")
	}
}

func TestRacingAdmissionsAreDecidedOneAfterTheOther(t *testing.T) {
	for want, rival := range map[protocol.Code]func(w world, o mastertest.Operator, p protocol.Publish){
		protocol.CodeQuotaExceeded: func(w world, o mastertest.Operator, _ protocol.Publish) { w.publish("", o.Game("other")) },
		protocol.CodeInstanceTaken: func(w world, o mastertest.Operator, _ protocol.Publish) { w.publish("", o.Game("main")) },
		protocol.CodeListingTaken:  func(w world, _ mastertest.Operator, p protocol.Publish) { w.send("", w.Approved(0).Game("copy"), p) },
	} {
		t.Run(string(want), func(t *testing.T) {
			w := newWorld(t)
			o := w.Approved(1)
			game, sameWithAnotherKey := o.Game("main"), w.secondKey(o)
			p := game.Next()
			w.Spy.Before(writesServer, func() { rival(w, sameWithAnotherKey, p) })
			w.send(want, game, p)
		})
	}
}

func TestAnAdmissionDoesNotLandAfterTheQuotaFell(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(2)
	first := w.start(o, "first")
	w.Spy.Before(writesServer, func() { w.did(w.Registry.SetQuota(t.Context(), admin, o.ID, 1)) })
	w.publish(protocol.CodeQuotaExceeded, o.Game("second"))
	w.wantLive(first)
}

func TestAHeartbeatInFlightDoesNotReviveAServerWhoseSlotWasTaken(t *testing.T) {
	for want, instance := range map[protocol.Code]protocol.Instance{protocol.CodeQuotaExceeded: "other", protocol.CodeInstanceTaken: "main"} {
		t.Run(string(want), func(t *testing.T) {
			w := newWorld(t)
			o := w.Approved(map[protocol.Instance]int{"other": 1, "main": 4}[instance])
			old, successor := w.start(o, "main"), w.secondKey(o).Game(instance)
			w.wait(90)
			w.Spy.Before(writesServer, func() {
				w.wait(1)
				w.publish("", successor)
			})
			w.publish(want, old)
			w.wantLive(successor)
		})
	}
}

func TestATakeoverClearsEveryRecordWithTheHostKey(t *testing.T) {
	w := newWorld(t)
	copier, host := w.Approved(0), w.Approved(0).Game("main")
	copied, one, two := host.Next(), copier.Game("one"), copier.Game("two")
	for range 2 {
		w.send("", one, copied)
		w.send("", two, copied)
		w.publish(protocol.CodeListingTaken, host)
		w.wait(46)
	}
	w.send(protocol.CodeListingTaken, host, copied) // only a newer listing takes it
	w.publish("", host)
	w.wantLive(host)
	w.send(protocol.CodeListingTaken, one, copied)
	w.send(protocol.CodeListingTaken, two, copied)

	disputes, err := w.Servers.Disputes(t.Context())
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
	for what, trick := range map[string]func(w world, copier mastertest.Operator, copied protocol.Publish){
		"by changing instance": func(w world, copier mastertest.Operator, copied protocol.Publish) {
			w.send("", copier.Game("two"), copied)
		},
		"by closing and returning": func(w world, copier mastertest.Operator, copied protocol.Publish) {
			w.close(copier.Game("one"))
			w.send("", copier.Game("one"), copied)
		},
		"by moving to another host key and back": func(w world, copier mastertest.Operator, copied protocol.Publish) {
			w.publish("", copier.Game("one"))
			w.send("", copier.Game("one"), copied)
		},
	} {
		t.Run(what, func(t *testing.T) {
			w := newWorld(t)
			copier, host := w.Approved(0), w.Approved(0).Game("main")
			w.send("", copier.Game("one"), host.Next())
			copied := host.Next()
			if what != "by changing instance" { // that copier's is a heartbeat, which the claim doesn't see
				w.close(copier.Game("one"))
			}
			w.send("", copier.Game("one"), copied)
			w.wait(80)
			trick(w, copier, copied)
			w.wait(11)
			w.publish("", host)
			w.wantLive(host)
		})
	}
}

func TestGuardsOutlastUpkeepWhileTheyGuardASlot(t *testing.T) {
	w := newWorld(t)
	host := w.start(w.Approved(0), "main")
	for range 3 * 24 * 60 { // days of heartbeats, which never rewrite a guard
		w.wait(60)
		w.publish("", host)
	}
	w.wait(90)
	w.Spy.Before(writesServer, func() {
		w.wait(1)
		w.Check(w.Servers.Purge(t.Context())) // expired, but its heartbeat is in flight
	})
	w.publish("", host)
	w.send(protocol.CodeListingTaken, w.Approved(0).Game("copy"), host.Next())

	w.close(host)
	w.Check(w.Servers.Purge(t.Context()))
	if locks, claims := w.count(store.Lock), w.count(store.Claim); locks+claims != 0 {
		t.Errorf("%d locks and %d claims guard nothing", locks, claims)
	}
}

func TestUnhidingNeverGivesAHostKeyTwoPublishers(t *testing.T) {
	w := newWorld(t)
	copier, host := w.start(w.Approved(0), "copy"), w.Approved(0).Game("main")
	w.hide(copier, true)
	w.send("", copier, host.Next()) // hidden, it writes the claim
	w.publish("", host)             // and anyone may take it
	w.send(protocol.CodeListingTaken, copier, host.Next())
	w.hide(copier, false)
	w.wantLive(host)
}

func TestAStaleVerdictChangesNothing(t *testing.T) {
	for what, event := range map[string]func(w world, o mastertest.Operator, p protocol.Publish){
		"a restart": func(w world, o mastertest.Operator, _ protocol.Publish) { w.publish("", o.Game("main")) },
		"a new address": func(w world, o mastertest.Operator, p protocol.Publish) {
			p.TunnelPort++
			w.send("", o.Game("main"), p)
		},
		"a return to life": func(w world, o mastertest.Operator, p protocol.Publish) {
			w.close(o.Game("main"))
			w.send("", o.Game("main"), p)
		},
		"another verdict": func(w world, _ mastertest.Operator, _ protocol.Publish) {
			w.Check(w.Servers.ApplyResult(w.t.Context(), w.live()[0].Round(), servers.ProbeResult{Answered: true}))
		},
		"a wipe": func(w world, o mastertest.Operator, p protocol.Publish) {
			w.Memory.Wipe(store.Live)
			w.wait(1)
			w.send("", o.Game("main"), p)
			w.Probe(true)
		},
	} {
		t.Run(what, func(t *testing.T) {
			w := newWorld(t)
			o := w.Approved(0)
			game := w.start(o, "main")
			stale := w.live()[0].Round()
			event(w, o, game.Next())
			w.Check(w.Servers.ApplyResult(t.Context(), stale, servers.ProbeResult{}))
			if probe := w.live()[0].Probe; probe.Status == protocol.ProbeFailed {
				t.Errorf("the probe is %+v", probe)
			}
		})
	}
}

func TestAVerdictDoesNotReopenAClosedServer(t *testing.T) {
	w := newWorld(t)
	game := w.Approved(0).Game("main")
	w.publish("", game)
	w.Spy.Before(writesServer, func() { w.close(game) })
	w.Probe(true)
	w.wantLive()
}

func TestASnapshotEndsWhenItsFirstEntryExpires(t *testing.T) {
	w := newWorld(t)
	game := w.start(w.Approved(0), "main")
	w.wait(90)
	w.wantListed(game)
	w.wait(1)
	w.wantListed()
}

func TestARequestAfterACloseDoesNotJoinARebuildFromBeforeIt(t *testing.T) {
	w := newWorld(t)
	game := w.start(w.Approved(0), "main")
	w.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		err := proceed()
		if call.Method == storetest.Range { // the rebuild has read the server, and is not done
			w.Spy.Intercept(nil)
			w.close(game)
			w.wantListed() // if it joined, it would wait for this very call
		}
		return err
	})
	w.Listed()
	w.wantListed() // nor may the slow rebuild's result serve later requests
}

func TestRewritesThatDoNotFitATransactionGoFirst(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(250)
	for i := range 250 {
		w.publish("", o.Game(protocol.Instance(fmt.Sprint(i))))
	}
	w.did(w.Registry.SetQuota(t.Context(), admin, o.ID, 1))
	w.wait(91)
	game := w.start(o, "new")
	w.wantListed(game)
	if n := w.count(store.Server); n != 1+servers.SpareRecords {
		t.Errorf("the publisher has %d records", n)
	}
}

func TestALostAnswerIsNeverAReplay(t *testing.T) {
	for _, fault := range []error{storetest.ErrInjected, store.ErrBusy} {
		t.Run(fault.Error(), func(t *testing.T) {
			w := newWorld(t)
			game := w.start(w.Approved(0), "main")
			var once sync.Once
			w.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) (err error) {
				if err = proceed(); call.Touches(store.Nonce) {
					once.Do(func() { err = errors.Join(err, fault) })
				}
				return err
			})
			w.publish("", game)
		})
	}
}
