package load

import (
	"fmt"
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

func BenchmarkList(b *testing.B) {
	const count = 30000
	f := listedFleet(b, 512)
	f.keepPublishing()
	answer, request := must(f.games[0].Client.Do(f.listRequest(""))), rawRequest(f.listRequest(""))
	from := func(url string) func() time.Duration {
		return func() time.Duration { return sendAll(b, url, count, func(int) []byte { return request }) }
	}
	rates := compare(count, from(f.URL),
		from(startBare(b, "write", bareConfig{Header: answer.Header, Body: answer.Body})),
		from(startBare(b, "write", bareConfig{Body: answer.Body})))
	b.Logf("%d bytes: %.0f a second; bare, %.0f with the same headers and %.0f with none", len(answer.Body), rates[0],
		rates[1], rates[2])
	atLeast(b, "The gzipped list, against the same headers and body", rates[0]/rates[1], 0.8, "of bare")
	atLeast(b, "The gzipped list, against the body alone", rates[0]/rates[2], 0.8, "of bare")
	atMost(b, "`serve` at 512 servers, under load", peakMB(f.serve), 64, "MB")
}

func BenchmarkFloodOfSearches(b *testing.B) {
	f := listedFleet(b, 512)
	f.keepPublishing()
	// One in 16 finds much of the list, so its body is large.
	common := []rune("aeilnorst 1234567890")
	flood := func(from, count int) float64 {
		sendAll(b, f.URL, count, func(i int) []byte {
			if i%16 == 0 {
				return rawRequest(f.listRequest(fmt.Sprintf("?q=%%%02x", common[i/16%len(common)])))
			}
			return rawRequest(f.listRequest(fmt.Sprint("?q=", from+i)))
		})
		return peakMB(f.serve)
	}
	early, late := flood(0, 5000), flood(5000, 45000)
	b.Logf("%.1f MB after 5,000 searches", early)
	atMost(b, "`serve` after 50,000 different searches", late, 64, "MB")
}

func BenchmarkHeartbeats(b *testing.B) {
	const count = 5120
	f := listedFleet(b, 512)
	cfg := bareConfig{Body: make([]byte, 180), Master: f.Key.Public().ID(), Keys: map[protocol.KeyID]protocol.PublicKey{}}
	for _, game := range f.games {
		cfg.Keys[game.Client.Key.Public().ID()] = game.Client.Key.Public()
	}
	bare := startBare(b, "verify", cfg)
	rates := compare(count, func() time.Duration {
		return f.publish(f.URL, count)
	}, func() time.Duration { return f.publish(bare, count) })
	b.Logf("%.0f a second, and %.0f bare", rates[0], rates[1])
	atLeast(b, "Heartbeats, against the two signature checks alone", rates[0]/rates[1], 0.65, "of bare")
}

func BenchmarkTenTimesTheServers(b *testing.B) {
	const count, rebuilds = 5120, 20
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

			binary, start := blackbox.Build(b, blackbox.ProberBinary), time.Now()
			prober := blackbox.Start(b, f.Dir, f.Environ, binary)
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
