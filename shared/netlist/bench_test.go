package netlist_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/opence-serverless/master/shared/store"
)

// BenchmarkBuild fetches, stores and compiles made-up sources of the real ones'
// size. Its peak is all that the process ever took from the system, the
// stand-in and the store included.
func BenchmarkBuild(b *testing.B) {
	f := newFixture(b)
	rows, cidrs := f.sources.SetRealSize(rand.New(rand.NewPCG(1, 2)))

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
