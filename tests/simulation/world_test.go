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
	beneathSDK    float64      // if set, the store is DynamoDB, and this share of its requests go wrong
	unconditional []store.Kind // kinds whose conditions the store ignores
}

// tally counts what happened.
type tally map[string]int

func (t tally) add(other tally) {
	for event, n := range other {
		t[event] += n
	}
}

// operator is a publisher, with two keys.
type operator struct {
	id   protocol.PublisherID
	keys [2]protocol.SecretKey
}

// world is one run. The scheduler lets one actor move at a time, so only what
// an actor's own goroutines share needs mu.
type world struct {
	options
	random *rand.Rand
	clock  *storetest.Clock
	home   *mastertest.Master // for setting up and checking: its calls don't wait or fail
	shaky  store.Store        // the same store, for the actors
	peer   *mastertest.Master

	operators []operator
	hosts     []protocol.SecretKey
	actors    []*actor
	history

	mu        sync.Mutex
	seen      tally
	lastDoubt time.Time
	violation error
}

const startingQuota = 2

func newWorld(t *testing.T, o options) *world {
	w := &world{options: o, random: rand.New(rand.NewPCG(o.seed, 0)), seen: tally{}, history: newHistory()}
	home, peer := mastertest.New(t), mastertest.New(t)
	w.peer = peer.Twin("PEERS=https://master.test " + home.Key.String())
	w.peer.Serve(routes.PeerSync, peersync.New)
	w.home = home.Twin("PEERS=https://master.test "+peer.Key.String(), "DISCORD_GUILD=1", "DISCORD_CHANNEL=2",
		"PUBLISH_MIN_INTERVAL=0", "PUBLISH_RATE=100000", "LIST_RATE=100000", "APPLICATIONS_PER_HOUR=100000")
	w.clock = home.Clock

	parts := w.home.Parts
	parts.Store, w.shaky = home.Memory, home.Memory
	if o.beneathSDK > 0 {
		parts.Store, w.shaky = w.openDynamoDB(t)
	}
	w.shaky = careless{w.shaky, o.unconditional}
	w.home.Master = master.New(parts)

	for _, approver := range []*mastertest.Master{w.home, w.home, w.peer} {
		approved, second := approver.Approved(startingQuota), protocol.GenerateKey()
		_, err := approver.Registry.AddKey(t.Context(), mastertest.Admin, approved.ID, second.Public())
		approver.Check(err)
		w.operators = append(w.operators, operator{approved.ID, [2]protocol.SecretKey{approved.Key, second}})
	}
	w.home.Check(w.syncer(w.home.Master).Sync(t.Context()))
	for range 8 {
		w.hosts = append(w.hosts, protocol.GenerateKey())
	}
	w.cast()
	return w
}

func (w *world) syncer(m *master.Master) *peers.Syncer {
	return &peers.Syncer{Key: *m.Secret, Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now, Log: m.Log,
		Transport: w.peer.Client(*m.Secret).HTTP.Transport}
}

// join adds an actor, and returns it with its process.
func (w *world) join(name string, eager int) (*actor, *mastertest.Master) {
	a := &actor{name: name, eager: eager}
	w.actors = append(w.actors, a)
	process, parts := *w.home, w.home.Parts
	parts.Store = w.gate(a, w.shaky)
	process.Master = master.New(parts)
	process.Router = api.NewRouter(process.Master)
	return a, &process
}

// note counts an operation's outcome, and returns its code.
func (w *world) note(operation string, err error) protocol.Code {
	w.mu.Lock()
	defer w.mu.Unlock()
	code := protocol.CodeOf(err)
	w.seen[operation+": "+cmp.Or(string(code), "ok")]++
	return code
}
