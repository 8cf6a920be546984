package publish_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// writeUnits returns what DynamoDB bills for calls on items of under a kilobyte, whether or not their conditions hold.
func writeUnits(calls []storetest.Call) (units int) {
	for _, call := range calls {
		switch {
		case call.Method == storetest.Add, len(call.Writes) == 1:
			units++
		default:
			units += 2 * len(call.Writes)
		}
	}
	return units
}

// delays is the context key of a game's own source of delays. Those are to the nanosecond, so no two calls end
// together, and the order in which Go runs the games doesn't change the result.
type delays struct{}

// startTogether starts one publisher's games at one moment, on a store whose calls take 4 to 12 ms and whose
// transactions take 15 ms more. It returns how many got each code.
func startTogether(t *testing.T, size int, ownProcesses bool) (codes map[protocol.Code]int, unitsEach float64) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := mastertest.New(t)
		handler := publish.New(m.Master).Handler
		m.Router.Add(routes.Publish, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if ownProcesses {
				publish.New(master.New(m.Parts)).Handler.ServeHTTP(w, r)
			} else {
				handler.ServeHTTP(w, r)
			}
		}))
		o := m.Approved(size)
		var mu sync.Mutex
		m.Spy.Drain()
		m.Spy.Intercept(func(ctx context.Context, call storetest.Call, proceed func() error) error {
			random, _ := ctx.Value(delays{}).(*rand.Rand)
			mu.Lock()
			delay := 4*time.Millisecond + time.Duration(random.Int64N(int64(8*time.Millisecond)))
			mu.Unlock()
			if len(call.Writes) > 1 {
				delay += 15 * time.Millisecond
			}
			time.Sleep(delay)
			return proceed()
		})
		codes = map[protocol.Code]int{}
		var games sync.WaitGroup
		start := time.Now()
		for i := range size {
			games.Go(func() {
				ctx := context.WithValue(t.Context(), delays{}, rand.New(rand.NewPCG(1, uint64(i))))
				_, err := o.Game(protocol.Instance(fmt.Sprint(i))).Publish(ctx)
				mu.Lock()
				defer mu.Unlock()
				codes[protocol.CodeOf(err)]++
			})
		}
		games.Wait()
		unitsEach = float64(writeUnits(m.Spy.Drain())) / float64(size)
		t.Logf("%d servers: %.1f write units each, in %s: %v", size, unitsEach, time.Since(start), codes)
	})
	return codes, unitsEach
}

func TestAFleetOf64StartsTogetherWithoutAnErrorOrWastedTransactions(t *testing.T) {
	for _, ownProcesses := range []bool{false, true} {
		if codes, units := startTogether(t, 64, ownProcesses); codes[""] != 64 || units > 14 {
			t.Errorf("with a process each (%t): %v, at %.1f write units each", ownProcesses, codes, units)
		}
	}
}

func TestAFleetTooLargeForOneRequestsTimeIsToldToWait(t *testing.T) {
	codes, _ := startTogether(t, 200, false)
	if codes[""] < 64 || codes[protocol.CodeRateLimited] == 0 || len(codes) != 2 {
		t.Errorf("got %v", codes)
	}
}

// reads returns how many ranges of servers, and how many publishers, look reads.
func (f fixture) reads(look func()) (ranges, publishers int) {
	f.Spy.Drain()
	look()
	for _, call := range f.Spy.Drain() {
		for _, key := range call.Keys {
			switch {
			case call.Method == storetest.Range && key.Kind == store.Server:
				ranges++
			case key.Kind == store.Publisher:
				publishers++
			}
		}
	}
	return ranges, publishers
}

func TestTheListRereadsOnlyWhatHasChangedForIt(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	listed, firewalled := f.start(o, "listed"), o.Game("firewalled")
	for _, step := range []struct {
		what               string
		wait               int
		do                 func()
		ranges, publishers int
	}{
		{what: "a start", do: func() { f.publish("", firewalled) }},
		{what: "a failed probe", do: func() { f.Probe(false) }},
		{what: "a publish that asks for another", wait: 60, do: func() { f.publish("", firewalled) }},
		{what: "another failure", do: func() { f.Probe(false) }},
		{what: "its close", do: func() { f.close(firewalled) }},
		{what: "a listed server's close", do: func() { f.close(listed) }, ranges: 1},
		{what: "its return", do: func() { f.publish("", listed) }, ranges: 1},
		{what: "a decision", do: func() { f.hide(listed, true) }, ranges: 1, publishers: 1},
		{what: "a hidden server's close", do: func() { f.close(listed) }},
	} {
		f.wait(step.wait)
		f.Listed()
		step.do()
		if ranges, publishers := f.reads(func() { f.Listed() }); ranges != step.ranges || publishers != step.publishers {
			t.Errorf("after %s, the list read the servers %d times, and %d publishers", step.what, ranges, publishers)
		}
	}
}

func TestACloseShowsAtOnceThoughItsServerWasUnhiddenMeanwhile(t *testing.T) {
	f := newFixture(t)
	game := f.start(f.Approved(0), "main")
	f.hide(game, true)
	f.Spy.Before(writesServer, func() {
		f.hide(game, false)
		f.wantListed(game)
	})
	f.close(game)
	f.wantListed()
}

func TestAFirewalledServerIsProbedAgainWithoutARereadOfAllServers(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	var games []*gamesim.Game
	for _, instance := range []protocol.Instance{"a", "b"} {
		games = append(games, o.Game(instance))
		f.publish("", games[len(games)-1])
	}
	f.Probe(false)
	f.wait(60)
	scheduler := f.Probes.NewScheduler()
	var due []servers.Ref
	poll := func() {
		jobs, err := scheduler.Due(t.Context())
		f.Check(err)
		for _, job := range jobs {
			due = append(due, job.Ref)
		}
	}
	poll()
	f.publish("", games[0])
	f.close(games[1])
	if ranges, _ := f.reads(poll); ranges != 0 || len(due) != 1 || due[0].ID != games[0].ID() {
		t.Errorf("after %d rereads, these are due: %v", ranges, due)
	}
}

func TestAProberReadsOnlyTheServerThatStartedOrClosed(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	f.publish("", o.Game("steady"))
	f.Probe(true)
	f.wait(20)
	scheduler, game := f.Probes.NewScheduler(), o.Game("firewalled")
	wantDue := func(want, wantRead int) {
		t.Helper()
		f.Spy.Drain()
		jobs, err := scheduler.Due(t.Context())
		f.Check(err)
		read := 0
		for _, call := range f.Spy.Drain() {
			if call.Touches(store.Server) && call.Method == storetest.Range {
				t.Error("it read every server")
			} else if call.Touches(store.Server) {
				read += len(call.Keys)
			}
		}
		if len(jobs) != want || read != wantRead {
			t.Errorf("after it read %d servers, these are due: %v", read, jobs)
		}
	}
	_, err := scheduler.Due(t.Context())
	f.Check(err)
	f.publish("", game)
	wantDue(1, 1)
	wantDue(1, 0)
	f.close(game) // in the same second
	wantDue(0, 1)
}

func TestAProberReadsEveryServerIfAChangeCouldNotBeNoted(t *testing.T) {
	f := newFixture(t)
	scheduler := f.Probes.NewScheduler()
	_, err := scheduler.Due(t.Context())
	f.Check(err)
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if call.Method == storetest.Add && call.Touches(store.ChangeCount) && call.Keys[0].Shard != "" {
			return storetest.ErrInjected
		}
		return proceed()
	})
	f.publish("", f.Approved(0).Game("main"))
	if jobs, err := scheduler.Due(t.Context()); err != nil || len(jobs) != 1 {
		t.Errorf("these are due: %v (%v)", jobs, err)
	}
}

// Each admission holds all of its publisher's records, so a fleet's memory would otherwise grow with its size squared.
func TestAProcessReadsAFleetsRecordsOnceForEachServerAndOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 200
		m := mastertest.New(t)
		m.Serve(routes.Publish, publish.New)
		o := m.Approved(size)
		var reading, overlaps, reads, admitted atomic.Int64
		m.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if call.Method == storetest.Range && call.Touches(store.Server) {
				reads.Add(1)
				overlaps.Add(reading.Add(1) - 1)
				defer reading.Add(-1)
			}
			time.Sleep(time.Millisecond)
			return proceed()
		})
		var games sync.WaitGroup
		for i := range size {
			games.Go(func() {
				if _, err := o.Game(protocol.Instance(fmt.Sprint(i))).Publish(t.Context()); err == nil {
					admitted.Add(1)
				}
			})
		}
		games.Wait()
		if admitted.Load() != size || reads.Load() != size || overlaps.Load() != 0 {
			t.Errorf("%d were admitted, after %d reads with %d overlaps", admitted.Load(), reads.Load(), overlaps.Load())
		}
	})
}
