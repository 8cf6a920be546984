package netlist_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// BenchmarkBuild fetches, stores and compiles made-up sources of the real ones'
// size. Its peak is all that the process ever took from the system, the
// stand-in and the store included.
func BenchmarkBuild(b *testing.B) {
	const rows, systems, listedSystems, cidrs, exits = 500_000, 80_000, 1_000, 50_000, 2_000
	random := rand.New(rand.NewPCG(1, 2))
	lines := func(n int, line func() string) string {
		var text strings.Builder
		for range n {
			text.WriteString(line() + "\n")
		}
		return text.String()
	}
	next := protocol.IPv4(1 << 24)
	f := newFixture(b)
	f.sources.Set(netlisttest.Table, netlisttest.Gzip(lines(rows, func() string {
		first := next
		next += 256 * protocol.IPv4(1+random.IntN(50))
		return fmt.Sprintf("%s\t%s\t%d\tUS\tNETWORK-%[3]d Hosting Ltd", first, next-1, 1+random.IntN(systems))
	})))
	f.sources.Set(netlisttest.Systems, lines(listedSystems, func() string {
		return fmt.Sprintf("AS%d # A host", 1+random.IntN(systems))
	}))
	f.sources.Set(netlisttest.List, lines(cidrs, func() string {
		return fmt.Sprintf("%s/%d", protocol.IPv4(random.Uint32()), 20+random.IntN(5))
	}))
	f.sources.Set(netlisttest.Tor, lines(exits, func() string { return protocol.IPv4(random.Uint32()).String() }))

	b.ReportAllocs()
	for b.Loop() {
		f.Memory.Wipe(store.Live)
		f.Spy.Drain()
		if status := f.runAfter(0); status.Sources[1].Entries != rows || status.Current.Ranges < cidrs/2 {
			b.Fatalf("got %+v", status)
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	stored := 0
	for _, it := range f.Memory.Items(store.Live) {
		stored += len(it.Data)
	}
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
	b.ReportMetric(float64(stored)/1e6, "stored-MB")
	b.ReportMetric(float64(f.status().Current.Ranges), "ranges")
}
