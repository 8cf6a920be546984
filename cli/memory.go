package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap grow to twice its live data before it collects garbage. A master of a few hundred servers
// should fit 64 MB, so serve allows less garbage while its heap is small. A large heap gets nearly Go's default.
const (
	leastGarbage = 5 << 20
	smallHeap    = 15 << 20
)

// tuneCollector sets how much garbage may build up, from the live data that the last collection found.
func tuneCollector(context.Context) error {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(int64(live[0].Value.Uint64())))
	return nil
}

func gcPercent(liveBytes int64) int {
	if liveBytes <= leastGarbage {
		return 100
	}
	return int(100 * max(leastGarbage, liveBytes-smallHeap) / liveBytes)
}
