package load

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/tests/blackbox"
)

func BenchmarkHeartbeats(b *testing.B) {
	const count = 2560
	f := listedFleet(b, 512)
	cfg := bareConfig{Body: make([]byte, 180), Master: f.Key.Public().ID(), Keys: map[protocol.KeyID]protocol.PublicKey{}}
	for _, game := range f.games {
		cfg.Keys[game.Client.Key.Public().ID()] = game.Client.Key.Public()
	}
	share := f.shareOfBare(startBare(b, "verify", cfg), count, func(url string) time.Duration {
		return f.publish(url, count)
	})
	atLeast(b, "Heartbeats, against the two signature checks alone", share, 0.65)
}

func BenchmarkTenTimesTheServers(b *testing.B) {
	const count, rebuilds = 2560, 8
	few, many := listedFleet(b, 512), listedFleet(b, 5120)
	heartbeats := func(f *fleet) func() time.Duration { return func() time.Duration { return f.publish(f.URL, count) } }
	rates := compare(count, heartbeats(few), heartbeats(many))
	atMost(b, "A heartbeat at 5,120 servers, against 512", rates[0]/rates[1], 1.2, "times")
	peak := func(f *fleet) float64 {
		blackbox.Listed(b, f.games[0].Client)
		return peakMB(f.serve)
	}
	atMost(b, "`serve`'s memory at 5,120 servers, against 512", peak(many)/peak(few), 10, "times")

	rebuild := func(f *fleet) func() time.Duration {
		return func() (took time.Duration) {
			for range rebuilds {
				store.ListChanges.Bump(b.Context(), f.direct.Store, f.direct.Log)
				start := time.Now()
				if listed := len(must(f.direct.List.Snapshot(b.Context())).Entries); listed != len(f.games) {
					b.Fatalf("%d of %d are listed", listed, len(f.games))
				}
				took += time.Since(start)
			}
			return took
		}
	}
	rates = compare(rebuilds, rebuild(few), rebuild(many))
	b.Logf("a rebuild takes %.1f ms, and %.1f ms", 1000/rates[0], 1000/rates[1])
	atMost(b, "Rebuilding the list at 5,120 servers, against 512", rates[0]/rates[1], 12, "times")
}
