package simulation

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/peersync"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

type options struct {
	seed          uint64
	steps         int
	faults        float64      // the share of calls that fail, half of them after being made
	sdkFaults     float64      // if set, the store is DynamoDB, and this share of its requests go wrong
	unconditional []store.Kind // kinds whose conditions the store ignores
}

// eventCounts counts what happened, by event.
type eventCounts map[string]int

func (t eventCounts) add(other eventCounts) {
	for event, n := range other {
		t[event] += n
	}
}

// operator is a publisher, with two keys.
type operator struct {
	id   protocol.PublisherID
	keys [2]protocol.SecretKey
}

// simulation is one run. The scheduler lets one process run at a time, so only what
// a process's own goroutines share needs mu.
type simulation struct {
	options
	random      *rand.Rand
	clock       *storetest.Clock
	home        *mastertest.Master // for setting up and checking: its calls don't wait or fail
	faultyStore store.Store        // the same store, for the processes
	peer        *mastertest.Master

	operators []operator
	hosts     []protocol.SecretKey
	processes []*process
	history

	mu              sync.Mutex
	seen            eventCounts
	lastFailedWrite time.Time
	violation       error
}

const startingQuota = 2

func newSimulation(t *testing.T, o options) *simulation {
	sim := &simulation{options: o, random: rand.New(rand.NewPCG(o.seed, 0)), seen: eventCounts{}, history: newHistory()}
	home, peer := mastertest.New(t), mastertest.New(t)
	sim.peer = peer.Twin("PEERS=https://master.test " + home.Key.String())
	sim.peer.Serve(routes.PeerSync, peersync.New)
	sim.home = home.Twin("PEERS=https://master.test "+peer.Key.String(), "DISCORD_GUILD=1", "DISCORD_CHANNEL=2",
		"PUBLISH_MIN_INTERVAL=0", "PUBLISH_RATE=100000", "LIST_RATE=100000", "APPLICATIONS_PER_HOUR=100000")
	sim.clock = home.Clock

	parts := sim.home.Parts
	parts.Store, sim.faultyStore = home.Memory, home.Memory
	if o.sdkFaults > 0 {
		parts.Store, sim.faultyStore = sim.openDynamoDB(t)
	}
	sim.faultyStore = ignoringConditions{sim.faultyStore, o.unconditional}
	sim.home.Master = master.New(parts)

	for _, approver := range []*mastertest.Master{sim.home, sim.home, sim.peer} {
		approved, second := approver.Approved(startingQuota), protocol.GenerateKey()
		_, err := approver.Registry.AddKey(t.Context(), mastertest.Admin, approved.ID, second.Public())
		approver.Check(err)
		sim.operators = append(sim.operators, operator{approved.ID, [2]protocol.SecretKey{approved.Key, second}})
	}
	sim.home.Check(sim.syncer(sim.home.Master).Sync(t.Context()))
	for range 8 {
		sim.hosts = append(sim.hosts, protocol.GenerateKey())
	}
	sim.addProcesses()
	return sim
}

func (sim *simulation) syncer(m *master.Master) *peers.Syncer {
	return &peers.Syncer{
		Key: *m.Secret, Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now,
		Log: m.Log, Transport: sim.peer.Client(*m.Secret).HTTP.Transport,
	}
}

// addProcess adds a process, and returns it with the master that it runs on.
func (sim *simulation) addProcess(name string, weight int) (*process, *mastertest.Master) {
	p := &process{name: name, weight: weight}
	sim.processes = append(sim.processes, p)
	m, parts := *sim.home, sim.home.Parts
	parts.Store = sim.scheduledStore(p, sim.faultyStore)
	m.Master = master.New(parts)
	m.Router = api.NewRouter(m.Web)
	return p, &m
}

// count counts an operation's outcome, and returns its code.
func (sim *simulation) count(operation string, err error) protocol.Code {
	sim.mu.Lock()
	defer sim.mu.Unlock()
	code := protocol.CodeOf(err)
	sim.seen[operation+": "+cmp.Or(string(code), "ok")]++
	return code
}
