package prober_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/functions/probes"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
)

const proberKey = "a-secret-for-remote-probers"

// fixture is a master, its games and its probers, on one clock.
type fixture struct {
	*mastertest.Master
	network
	t       *testing.T
	games   []*game
	elapsed time.Duration
	private bool // remote probers may probe private addresses
}

type game struct {
	*gamesim.Game
	operator mastertest.Operator
	address  netip.AddrPort
}

// withFixture runs a test whose master has the given settings.
func withFixture(t *testing.T, test func(*testing.T, *fixture), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, Master: mastertest.New(t, append(settings, "PROBER_KEY="+proberKey)...)}
		f.Serve(routes.Publish, publish.New)
		f.Serve(routes.Probes, probes.New)
		test(t, f)
	})
}

// running is a prober in a fixture.
type running struct {
	*socket
	kill func()
}

// starter starts one sort of prober.
type starter func(*fixture, protocol.Worker) running

// eachProber runs a test for both sources of work.
func eachProber(t *testing.T, test func(*testing.T, *fixture, starter)) {
	for name, start := range map[string]starter{"on the store": (*fixture).storeProber, "remote": (*fixture).remoteProber} {
		t.Run(name, func(t *testing.T) { withFixture(t, func(t *testing.T, f *fixture) { test(t, f, start) }) })
	}
}

func (f *fixture) storeProber(name protocol.Worker) running {
	parts, settings := f.Parts, *f.Settings
	settings.Probing.Name = string(name)
	parts.Settings, parts.Store = &settings, f.Confined("the prober", routes.Prober)
	socket := f.Socket()
	return running{socket, run(f.t, prober.OnStore(master.New(parts), socket))}
}

func (f *fixture) remoteWork(name protocol.Worker) *prober.Remote {
	return &prober.Remote{Client: f.Client(protocol.SecretKey{}), Key: proberKey, Worker: name, Private: f.private}
}

func (f *fixture) remoteProber(name protocol.Worker) running { return f.start(f.remoteWork(name)) }

func (f *fixture) start(work prober.Work) running {
	socket := f.Socket()
	return running{socket, run(f.t, &prober.Prober{Work: work, Socket: socket, STUN: f.Settings.Probing.STUN, Log: f.Log})}
}

// game publishes a new publisher's game, which answers probes.
func (f *fixture) game() *game { return f.gameAt(f.Approved(0), nthAddress(len(f.games))) }

func (f *fixture) gameAt(operator mastertest.Operator, address netip.AddrPort) *game {
	return f.publishGame(operator, address, f.open)
}

// silentGame publishes a new publisher's game, which is behind a firewall before a running prober can reach it.
func (f *fixture) silentGame() *game {
	return f.publishGame(f.Approved(0), nthAddress(len(f.games)), f.firewall)
}

func (f *fixture) publishGame(operator mastertest.Operator, address netip.AddrPort, connect func(*game)) *game {
	f.From = address.Addr()
	g := &game{operator.Game(protocol.Instance(fmt.Sprint("game", len(f.games)))), operator, address}
	f.games = append(f.games, g)
	connect(g)
	_, err := g.Publish(f.t.Context())
	f.Check(err)
	return g
}

// open lets probes through to a game, and firewall stops them.
func (f *fixture) open(g *game)     { f.Put(g.address, answering(f.Key.ID(), g.operator.Key, g.address)) }
func (f *fixture) firewall(g *game) { f.Put(g.address, nil) }

// pass moves both clocks, while the games publish on schedule.
func (f *fixture) pass(d time.Duration) {
	const tick = 250 * time.Millisecond
	for end := f.elapsed + d; f.elapsed < end; {
		synctest.Wait()
		f.Clock.Advance(tick)
		time.Sleep(tick)
		synctest.Wait()
		f.elapsed += tick
		if f.elapsed%(protocol.PublishInterval*time.Second) == 0 {
			for _, g := range f.games {
				_, err := g.Publish(f.t.Context())
				f.Check(err)
			}
		}
	}
}

func (f *fixture) listed(g *game) bool {
	return slices.ContainsFunc(f.Listed(), func(e protocol.Entry) bool { return e.ID == g.ID() })
}

// wantListedFor checks each second that every game is listed.
func (f *fixture) wantListedFor(d time.Duration) {
	f.t.Helper()
	for range d / time.Second {
		f.pass(time.Second)
		if len(f.Listed()) != len(f.games) {
			f.t.Fatalf("%d of %d games are listed after %s", len(f.Listed()), len(f.games), f.elapsed)
		}
	}
}

func (f *fixture) wantCause(g *game, want protocol.Cause) {
	f.t.Helper()
	reports, err := f.Status.Reports(f.t.Context(), g.operator.ID)
	f.Check(err)
	if got := reports[0].Explanation; got.Cause != want {
		f.t.Fatalf("after %s the explanation is %+v, want %s", f.elapsed, got, want)
	}
}

// health returns the pulse of the prober named "one".
func (f *fixture) health() protocol.HealthPulse {
	const name = "prober/one"
	f.t.Helper()
	health, err := f.Monitor.Report(f.t.Context())
	f.Check(err)
	i := slices.IndexFunc(health.Pulses, func(p protocol.HealthPulse) bool { return p.Name == name })
	if i < 0 {
		f.t.Fatalf("health has no pulse of %s: %+v", name, health.Pulses)
	}
	return health.Pulses[i]
}

// counted returns a counter of /metrics, once every process has had the time to flush it.
func (f *fixture) counted(family metrics.Family, result string) int64 {
	f.pass(70 * time.Second)
	totals, err := metrics.Totals(f.t.Context(), f.Store)
	f.Check(err)
	return totals[metrics.Series{Family: family, Result: result}]
}
