package load

import (
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/tests/blackbox"
)

func BenchmarkFirstPublish(b *testing.B) {
	f := newFleet(b, 20)
	var slowest time.Duration
	for i, template := range f.games {
		time.Sleep(time.Duration(i) * 25 * time.Millisecond) // at different points of the prober's polling cycle
		game, start := blackbox.Game(b, template.Client, template.Instance), time.Now()
		must(game.Publish(b.Context()))
		waitUntil(b, func() bool { return slices.Contains(blackbox.Listed(b, game.Client), game.ID()) })
		slowest = max(slowest, time.Since(start))
	}
	atMost(b, "From a first publish to the list, at worst of 20", slowest.Seconds(), 1, "s")
}

func BenchmarkProbesDueAtOnce(b *testing.B) {
	for _, c := range []struct {
		name              string
		answering, remote bool
	}{{"answered", true, false}, {"silent", false, false}, {"answered, with a remote prober", true, true}} {
		b.Run(c.name, func(b *testing.B) {
			f := newFleet(b, 5000, "--no-prober")
			var answerers sync.WaitGroup
			b.Cleanup(answerers.Wait)
			for games := range slices.Chunk(f.games, 4) {
				socket := must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
				b.Cleanup(func() { socket.Close() })
				for _, game := range games {
					game.Port = uint16(socket.LocalAddr().(*net.UDPAddr).Port)
				}
				if c.answering {
					answerers.Go(func() { answer(socket, games[0].Client.Key) })
				}
			}
			f.publish(f.URL, len(f.games))

			var args []string
			if c.remote {
				args = []string{"--master", f.URL}
			}
			program, start := blackbox.Build(b, blackbox.ProberBinary), time.Now()
			prober := blackbox.Start(b, f.Dir, f.Environ, program, args...)
			want := map[bool]protocol.ProbeStatus{true: protocol.ProbeOK, false: protocol.ProbeFailed}[c.answering]
			for slices.ContainsFunc(must(f.direct.Servers.Live(b.Context())), func(s servers.Server) bool {
				return s.Probe.Status != want
			}) {
				time.Sleep(250 * time.Millisecond)
			}
			atMost(b, "Settling 5,000 probes due at once, all "+c.name, time.Since(start).Seconds(), 10, "s")
			atMost(b, "The prober's memory meanwhile, all "+c.name, peakMB(prober), 64, "MB")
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
