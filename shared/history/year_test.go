//go:build full

package history_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func heapInUse() int64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

// It is not parallel, because it measures the heap.
func TestAQuestionAboutAYearOf512ServersReadsABoundedNumberOfItems(t *testing.T) {
	m, ctx := mastertest.New(t), t.Context()
	first := m.SimulateHistory(512, 365*24*time.Hour)[0]
	id := protocol.NewServerID(first.Key.Public().ID(), "sim-0")
	m.Spy.Drain()
	counted, parts := &storetest.ReadCounter{Store: m.Memory}, m.Parts
	parts.Store = counted
	h, before := master.New(parts).History, heapInUse()

	// A new process reads the counter, the cursor, the rules, the directory, a year's totals and 128 publishers.
	const view = 3 + 16 + 13 + 128
	errorOf := func(_ any, err error) error { return err }
	for _, c := range []struct {
		what string
		most int64
		ask  func() error
	}{
		{"the first question", view, func() error { return errorOf(h.Totals(ctx, stats.Year, 0)) }},
		{"the rankings", 1, func() error { return errorOf(h.Rankings(ctx, stats.Month, 100)) }},
		{"a publisher", 1, func() error { return errorOf(h.Publisher(ctx, first.ID, stats.Month)) }},
		{"a server's year", 1 + 13, func() error { return errorOf(h.Server(ctx, id, stats.Year, 0)) }},
		{"a server's games", 1 + 10, func() error { return errorOf(h.Games(ctx, history.GameQuery{Server: id, Limit: 20})) }},
		{"everyone's games", 1 + 2*20, func() error { return errorOf(h.Games(ctx, history.GameQuery{Limit: 20})) }},
	} {
		m.Check(c.ask())
		items := counted.Items.Swap(0)
		t.Logf("%s: %d items, %d kB", c.what, items, counted.Bytes.Swap(0)/1000)
		if items > c.most {
			t.Errorf("%s read %d items, over %d", c.what, items, c.most)
		}
	}
	held := heapInUse() - before
	t.Logf("the process holds %d kB", held/1000)
	if held > 4<<20 {
		t.Error("that is over 4 MB")
	}
	totals, err := h.Totals(ctx, stats.Year, 0)
	m.Check(err)
	if !totals.Simulated || totals.Summary.Servers < 500 || totals.Summary.Minutes < 363*1440 || len(totals.Shares.Regions) != 5 {
		t.Errorf("the year is not full, or not marked as simulated: %+v %+v", totals.Window, totals.Summary)
	}
	runtime.KeepAlive(m)
}
