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

// world is a master, its games and its probers, on one clock.
type world struct {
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

// inWorld runs a test whose master has the given settings.
func inWorld(t *testing.T, test func(*testing.T, *world), settings ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, Master: mastertest.New(t, append(settings, "PROBER_KEY="+proberKey)...)}
		w.Serve(routes.Publish, publish.New)
		w.Serve(routes.Probes, probes.New)
		test(t, w)
	})
}

// running is a prober in a world.
type running struct {
	*socket
	kill func()
}

// starter starts one sort of prober.
type starter func(*world, protocol.Worker) running

// eachProber runs a test for both sources of work.
func eachProber(t *testing.T, test func(*testing.T, *world, starter)) {
	for name, start := range map[string]starter{"on the store": (*world).storeProber, "remote": (*world).remoteProber} {
		t.Run(name, func(t *testing.T) { inWorld(t, func(t *testing.T, w *world) { test(t, w, start) }) })
	}
}

func (w *world) storeProber(name protocol.Worker) running {
	parts, settings := w.Parts, *w.Settings
	settings.Probing.Name = string(name)
	parts.Settings, parts.Store = &settings, w.Confined("the prober", routes.Prober)
	socket := w.Socket()
	return running{socket, run(w.t, prober.OnStore(master.New(parts), socket))}
}

func (w *world) remoteWork(name protocol.Worker) *prober.Remote {
	return &prober.Remote{Client: w.Client(protocol.SecretKey{}), Key: proberKey, Worker: name, Private: w.private}
}

func (w *world) remoteProber(name protocol.Worker) running { return w.start(w.remoteWork(name)) }

func (w *world) start(work prober.Work) running {
	socket := w.Socket()
	return running{socket, run(w.t, &prober.Prober{Work: work, Socket: socket, Log: w.Log})}
}

// game publishes a new publisher's game, which answers probes.
func (w *world) game() *game { return w.gameAt(w.Approved(0), nthAddress(len(w.games))) }

func (w *world) gameAt(operator mastertest.Operator, address netip.AddrPort) *game {
	w.From = address.Addr()
	g := &game{operator.Game(protocol.Instance(fmt.Sprint("game", len(w.games)))), operator, address}
	w.games = append(w.games, g)
	w.open(g)
	_, err := g.Publish(w.t.Context())
	w.Check(err)
	return g
}

// open lets probes through to a game, and firewall stops them.
func (w *world) open(g *game)     { w.Put(g.address, answering(w.Key.ID(), g.operator.Key, g.address)) }
func (w *world) firewall(g *game) { w.Put(g.address, nil) }

// pass moves both clocks, while the games publish on schedule.
func (w *world) pass(d time.Duration) {
	const tick = 250 * time.Millisecond
	for end := w.elapsed + d; w.elapsed < end; {
		synctest.Wait()
		w.Clock.Advance(tick)
		time.Sleep(tick)
		synctest.Wait()
		if w.elapsed += tick; w.elapsed%(protocol.PublishInterval*time.Second) == 0 {
			for _, g := range w.games {
				_, err := g.Publish(w.t.Context())
				w.Check(err)
			}
		}
	}
}

func (w *world) listed(g *game) bool {
	return slices.ContainsFunc(w.Listed(), func(e protocol.Entry) bool { return e.ID == g.ID() })
}

// wantListedFor checks each second that every game is listed.
func (w *world) wantListedFor(d time.Duration) {
	w.t.Helper()
	for range d / time.Second {
		if w.pass(time.Second); len(w.Listed()) != len(w.games) {
			w.t.Fatalf("%d of %d games are listed after %s", len(w.Listed()), len(w.games), w.elapsed)
		}
	}
}

func (w *world) wantCause(g *game, want protocol.Cause) {
	w.t.Helper()
	reports, err := w.Status.Reports(w.t.Context(), g.operator.ID)
	w.Check(err)
	if got := reports[0].Explanation; got.Cause != want {
		w.t.Fatalf("after %s the explanation is %+v, want %s", w.elapsed, got, want)
	}
}

// health returns the pulse of the prober named "one".
func (w *world) health() protocol.HealthPulse {
	const name = "prober/one"
	w.t.Helper()
	health, err := w.Health(w.t.Context())
	w.Check(err)
	i := slices.IndexFunc(health.Pulses, func(p protocol.HealthPulse) bool { return p.Name == name })
	if i < 0 {
		w.t.Fatalf("health has no pulse of %s: %+v", name, health.Pulses)
	}
	return health.Pulses[i]
}

// counted returns a counter of /metrics, once every process has had the time to flush it.
func (w *world) counted(family metrics.Family, result string) int64 {
	w.pass(70 * time.Second)
	totals, err := metrics.Totals(w.t.Context(), w.Store)
	w.Check(err)
	return totals[metrics.Series{Family: family, Result: result}]
}
