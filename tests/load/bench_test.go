package load

import (
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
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

func BenchmarkFirstPublish(b *testing.B) {
	f := newFleet(b, 20)
	var slowest time.Duration
	for i, template := range f.games {
		time.Sleep(time.Duration(i) * 25 * time.Millisecond) // at different points of the prober's polling cycle
		game, start := blackbox.Game(b, template.Client, template.Instance), time.Now()
		must(game.Publish(b.Context()))
		for !slices.Contains(blackbox.Listed(b, game.Client), game.ID()) {
			time.Sleep(5 * time.Millisecond)
		}
		slowest = max(slowest, time.Since(start))
	}
	atMost(b, "From a first publish to the list, at worst of 20", slowest.Seconds(), 1, "s")
}

func BenchmarkProbesDueAtOnce(b *testing.B) {
	for name, answering := range map[string]bool{"answered": true, "silent": false} {
		b.Run(name, func(b *testing.B) {
			f := newFleet(b, 5000, "--no-prober")
			var answerers sync.WaitGroup
			b.Cleanup(answerers.Wait)
			for games := range slices.Chunk(f.games, 4) {
				socket := must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
				b.Cleanup(func() { socket.Close() })
				for _, game := range games {
					game.Port = uint16(socket.LocalAddr().(*net.UDPAddr).Port)
				}
				if answering {
					answerers.Go(func() { answer(socket, games[0].Client.Key) })
				}
			}
			f.publish(f.URL, len(f.games))

			program, start := blackbox.Build(b, blackbox.ProberBinary), time.Now()
			prober := blackbox.Start(b, f.Dir, f.Environ, program)
			want := map[bool]protocol.ProbeStatus{true: protocol.ProbeOK, false: protocol.ProbeFailed}[answering]
			for slices.ContainsFunc(must(f.direct.Servers.Live(b.Context())), func(s servers.Server) bool {
				return s.Probe.Status != want
			}) {
				time.Sleep(250 * time.Millisecond)
			}
			atMost(b, "Settling 5,000 probes due at once, all "+name, time.Since(start).Seconds(), 10, "s")
			atMost(b, "The prober's memory meanwhile, all "+name, peakMB(prober), 64, "MB")
		})
	}
}

// answer answers every probe, without a game's limits: four games share the socket.
func answer(socket *net.UDPConn, key protocol.SecretKey) {
	for packet := make([]byte, 64); ; {
		n, from, err := socket.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		if probe, valid := protocol.ParseProbe(packet[:n]); valid {
			_, _ = socket.WriteToUDPAddrPort(probe.Answer(key).Packet(), from)
		}
	}
}
