package list

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// fleet is a master as on AWS, where only the store joins the processes, with games that publish every 30 s.
type fleet struct {
	world
	games   []*gamesim.Game
	check   func(context.Context) error // nil while its schedule is off
	seconds int
}

func newFleet(t *testing.T, games int, settings ...string) *fleet {
	f := &fleet{world: newWorld(t, settings...)}
	f.check = f.Serve(routes.Publish, publish.New).Job
	o := f.Approved(100)
	for i := range games {
		f.games = append(f.games, o.Game(protocol.Instance(fmt.Sprint(i))))
	}
	f.run(60, func() {})
	return f
}

// run passes the time, and calls look each second. Games and the check don't mind failing.
func (f *fleet) run(seconds int, look func()) {
	for range seconds {
		for i, game := range f.games {
			if f.seconds%30 == i*7%30 {
				_, _ = game.Publish(f.T.Context())
			}
		}
		if f.seconds%60 == 0 && f.check != nil {
			_ = f.check(f.T.Context())
		}
		look()
		f.seconds++
		f.Clock.Advance(time.Second)
	}
}

// failWrites fails the writes that match, or with nil, none.
func (f *fleet) failWrites(matches func(storetest.Call) bool) {
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if matches != nil && (call.Method == storetest.Commit || call.Method == storetest.Add) && matches(call) {
			return fmt.Errorf("%w: at 10.1.2.3", store.ErrThrottled)
		}
		return proceed()
	})
}

// listed returns how many servers a process that has just started lists, or -1 for an error.
func (f *fleet) listed() int {
	snapshot, err := master.New(f.Parts).List.Snapshot(f.T.Context())
	if err != nil {
		return -1
	}
	return len(snapshot.Entries)
}

func (f *fleet) wantListed(counts ...int) func() {
	return func() {
		if got := f.listed(); !slices.Contains(counts, got) {
			f.T.Fatalf("at %d s the list has %d servers, want one of %v", f.seconds, got, counts)
		}
	}
}

func TestAnOutageNeverShortensTheList(t *testing.T) {
	for start := 0; start < 60; start += 13 {
		for _, length := range []int{70, 100, 200} {
			t.Run(fmt.Sprint(length, " s from ", start), func(t *testing.T) {
				f := newFleet(t, 3)
				f.run(start, func() {})
				f.failWrites(func(storetest.Call) bool { return true })
				f.run(length, f.wantListed(3, -1))
				f.failWrites(nil)
				f.run(30, f.wantListed(3, -1))
				f.run(5, f.wantListed(3))
			})
		}
	}
}

func TestAnOutageNeverShortensASharedCopyOfTheList(t *testing.T) {
	f := newFleet(t, 1, "PROVISIONED=true", "SCRATCH_TABLE=scratch", "DB=dynamodb:test")
	f.failWrites(func(call storetest.Call) bool { return call.Touches(store.Nonce) })
	f.run(100, func() {})
	// So many processes that the later ones are past the budget for reading the table.
	for range 20 {
		if _, err := master.New(f.Parts).List.Snapshot(t.Context()); !errors.Is(err, servers.ErrOutage) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestAnotherProcessSeesThatPublishesFail(t *testing.T) {
	for cause, fails := range map[health.Cause]func(storetest.Call) bool{
		health.WriteCheckOverdue: func(storetest.Call) bool { return true },
		health.StoreThrottled:    func(call storetest.Call) bool { return call.Touches(store.Nonce) },
	} {
		f := newFleet(t, 1)
		f.failWrites(fails)
		f.run(100, func() {})
		answer := f.get("/healthz")
		if body := string(answer.Body); answer.Status != http.StatusServiceUnavailable ||
			!strings.Contains(body, cause.Explain()) || strings.Contains(body, "10.1.2.3") {
			t.Errorf("%s: /healthz is %d: %s", cause, answer.Status, body)
		}
		text := f.wantMetrics(`master_problem{cause="` + string(cause) + `"} 1`)
		if strings.Contains(text, "master_servers") || strings.Contains(text, "master_players") {
			t.Errorf("/metrics counts servers that it can't know of:\n%s", text)
		}
		f.Want(protocol.CodeInternal, f.get("/v1/servers").Err())
		f.Spy.Drain()
		f.Want(protocol.CodeInternal, f.get("/v1/servers").Err())
		if calls := f.Spy.Drain(); len(calls) != 1 {
			t.Errorf("asking again made %d calls, want only the change counter's", len(calls))
		}
		f.failWrites(nil)
		f.run(60, func() {})
		f.Check(f.get("/healthz").Err())
	}
}

func TestAMasterWhoseServersHaveAllCrashedServesAnEmptyList(t *testing.T) {
	for start := 0; start < 60; start += 13 {
		f := newFleet(t, 2)
		f.run(start, func() {})
		f.games = nil
		f.run(95, f.wantListed(2, 1, 0))
		f.run(60, f.wantListed(0))
		f.Check(f.get("/healthz").Err())
	}
}

func TestServersThatDoNotComeBackAfterAnOutageAreGivenUp(t *testing.T) {
	f := newFleet(t, 2)
	f.failWrites(func(storetest.Call) bool { return true })
	f.run(180, func() {})
	f.failWrites(nil)
	f.games = nil
	f.run(35, f.wantListed(-1))
	f.run(5, f.wantListed(0))
}

func TestAStoppedCheckDoesNotFailAMasterThatTakesPublishes(t *testing.T) {
	f := newFleet(t, 20)
	f.check, f.games = nil, f.games[:19]
	f.run(200, f.wantListed(20, 19))
	f.Check(f.get("/healthz").Err())
}

func TestAFloodOnHealthReadsOnceASecondAndWritesNothing(t *testing.T) {
	f := newFleet(t, 0, "LIST_RATE=60")
	f.Spy.Drain()
	for range 500 {
		f.Check(f.get("/healthz").Err())
		f.Clock.Advance(10 * time.Millisecond)
	}
	var methods []storetest.Method
	for _, call := range f.Spy.Drain() {
		methods = append(methods, call.Method)
	}
	if got, want := fmt.Sprint(methods), "["+strings.TrimSpace(strings.Repeat("range get ", 5))+"]"; got != want {
		t.Errorf("500 requests in 5 s made the calls %.200s, want %s", got, want)
	}
}

func (w world) wantMetrics(lines ...string) string {
	w.T.Helper()
	text := string(w.get("/metrics").Body)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			w.T.Errorf("/metrics lacks %s:\n%s", line, text)
		}
	}
	return text
}

func TestMetricsCountPlayersGamesAndPulses(t *testing.T) {
	w := newWorld(t)
	w.Check(health.Beat(t.Context(), w.Store, w.Now().Add(-42*time.Second), routes.Upkeep.Name, time.Minute, ""))
	o := w.Approved(0)
	w.start(o.Game("playing"), func(l *protocol.Listing) { l.Players, l.Flags = 5, l.Flags|protocol.FlagInProgress })
	w.start(o.Game("lobby"), func(l *protocol.Listing) { l.Players, l.Flags = 2, l.Flags&^protocol.FlagInProgress })
	w.start(o.Game("impossible"), func(l *protocol.Listing) {
		l.Players, l.MaxPlayers, l.Flags = 200, 16, l.Flags|protocol.FlagInProgress
	})
	w.wantMetrics(`master_players 7`, `master_games 1`, `master_pulse_age_seconds{name="upkeep"} 42`,
		`master_pulse_stale{name="upkeep"} 0`, `master_pulse_stale{name="history"} 1`,
		`master_problem{cause="no_prober"} 0`)
}

// meter counts read units as DynamoDB does: one for each 4 kB of a range, and of each item that is got.
type meter struct {
	store.Store
	units int
}

func size(it store.Item) int { return 60 + len(it.Partition()) + len(it.Sort) + len(it.Data) }

func (m *meter) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := m.Store.Get(ctx, keys...)
	for _, it := range items {
		m.units += size(it)/4096 + 1
	}
	return items, err
}

func (m *meter) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := m.Store.Range(ctx, q)
	bytes := 0
	for _, it := range items {
		bytes += size(it)
	}
	m.units += bytes/4096 + 1
	return items, err
}

func TestMetricsReadLittleHoweverManyPublishersThereAre(t *testing.T) {
	m := mastertest.New(t, "PROBE=false")
	first, err := m.Registry.Publisher(t.Context(), m.Approved(0).ID)
	m.Check(err)
	for i := range 9999 {
		first.ID = protocol.PublisherID(fmt.Sprint("p_", i))
		record := store.Absent[registry.Publisher](registry.PublisherKey(first.ID))
		record.Value = first
		m.Check(m.Memory.Commit(t.Context(), record.Put()))
	}
	reads, parts := &meter{Store: m.Memory}, m.Parts
	parts.Store = reads
	m.Router.Add(routes.List, New(master.New(parts)).Handler)
	w := world{m, m.Client(protocol.SecretKey{})}

	if text := w.wantMetrics(); strings.Contains(text, "master_publishers") || reads.units > 25 {
		t.Errorf("before upkeep has counted, /metrics read %d units:\n%s", reads.units, text)
	}
	m.Check(m.Registry.RecountPublishers(t.Context()))
	m.Clock.Advance(time.Minute)
	reads.units = 0
	w.wantMetrics(`master_publishers{status="approved"} 10000`)
	if reads.units != 8 {
		t.Errorf("/metrics read %d units, want 8", reads.units)
	}

	m.Spy.Drain()
	m.Check(m.Registry.RecountPublishers(t.Context()))
	if calls := m.Spy.Drain(); len(calls) != 2 {
		t.Errorf("a recount with nothing new made %d calls", len(calls))
	}
	m.Approved(0)
	m.Check(m.Registry.RecountPublishers(t.Context()))
	m.Clock.Advance(time.Minute)
	w.wantMetrics(`master_publishers{status="approved"} 10001`)
}
