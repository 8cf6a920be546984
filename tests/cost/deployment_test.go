package cost

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/cli"
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

const proberKey = "a key for the simulation"

// proberKind is what probes a master's servers. The standby function is always there too.
type proberKind string

const (
	task   proberKind = "task"
	noTask proberKind = "no task"
	remote proberKind = "remote"
)

// setup is a master to simulate.
type setup struct {
	servers int
	prober  proberKind
	lively  bool // a third of the servers change every 15 s, and a tenth are firewalled
	// onDemand turns off the rationing that goes with provisioned capacity.
	onDemand bool
	// everyRoute adds what the workload lacks, so that its routes find something: past games, and players' links.
	everyRoute bool
	// instances is how many of each function are warm, where that is more than one.
	instances map[string]int
	// publishLatency is how long each of the publish function's storage calls takes.
	publishLatency time.Duration
}

// deployment is a master as AWS would run it, in a synctest bubble. It opens no socket.
type deployment struct {
	*mastertest.Master
	setup
	usage   *usage
	table   *table
	network *network
	// idleStandbys holds the warm instances of the standby function. As on Lambda, a run takes one or starts one.
	idleStandbys chan *prober.Standby
	ctx          context.Context
	stop         func() // and wait
	running      sync.WaitGroup
	// throttledByLambda counts the game servers' requests that found no instance. See reserveInstances.
	throttledByLambda atomic.Int64
}

// deploy starts every function of the route table, and the prober. It has no servers yet.
func deploy(t *testing.T, s setup) *deployment {
	settings := []string{"DISCORD_GUILD=1", "DISCORD_CHANNEL=2", "PROBER_KEY=" + proberKey}
	if s.everyRoute {
		settings = append(settings, "DISCORD_API_URL=http://127.0.0.1:1", "DISCORD_CLIENT_ID=1", "DISCORD_CLIENT_SECRET=secret",
			"DISCORD_PUBLIC_KEY="+strings.TrimPrefix(protocol.GenerateKey().Public().String(), "ed25519:"))
	}
	m := mastertest.New(t, settings...)
	parts := m.Parts
	parts.Now, parts.Store = time.Now, storetest.NewMemory(time.Now)
	m.Master = master.New(parts)
	// The publishers are approved as if long ago: without a bot, so that no notice is queued.
	m.Registry = registry.New(parts.Store, time.Now, m.Log, m.Twin("APPLICATIONS_PER_HOUR=100000").Settings, m.Key.ID())
	if s.everyRoute {
		m.SimulateHistory(8, 48*time.Hour)
	}
	ctx, cancel := context.WithCancel(t.Context())
	d := &deployment{Master: m, setup: s, usage: newUsage(), table: new(table), network: new(network), ctx: ctx}
	d.idleStandbys = make(chan *prober.Standby, 10_000)
	d.stop = func() {
		cancel()
		d.running.Wait()
	}
	t.Cleanup(d.stop)

	for _, row := range routes.All() {
		if len(row.Paths) > 0 {
			d.serve(row)
		}
		if row.ScheduledOnAWS(m.Settings) {
			d.schedule(row)
		}
	}
	if s.prober != noTask {
		p := prober.OnStore(d.process("prober"), d.network.listen())
		if s.prober == remote {
			p.Work = &prober.Remote{
				Client: d.client(netip.MustParseAddr("9.9.9.9"), protocol.SecretKey{}), Key: proberKey, Worker: "home",
			}
		}
		d.running.Go(func() { _ = p.Run(ctx) })
	}
	return d
}

// process returns an instance of a function.
func (d *deployment) process(name string) *master.Master {
	parts, settings := d.Parts, *d.Settings
	settings.DB, settings.Provisioned = "dynamodb:registry,live", !d.onDemand
	billed := metered{Store: parts.Store, usage: d.usage, table: d.table, name: name}
	if name == routes.Publish.Name {
		billed.latency = d.publishLatency
		parts.StartStandby = func(context.Context) error {
			d.running.Go(func() { d.report(d.standIn()) })
			return nil
		}
	}
	parts.Settings, parts.Store = &settings, billed
	return master.New(parts)
}

// standIn is one run of the standby function, which is billed while it waits for answers too.
func (d *deployment) standIn() error {
	var instance *prober.Standby
	select {
	case instance = <-d.idleStandbys:
	default:
		instance = prober.NewStandby(d.process(routes.Standby.Name), func() (prober.Socket, error) {
			return d.network.listen(), nil
		})
	}
	defer func() { d.idleStandbys <- instance }()
	start := time.Now()
	err := instance.Run(d.ctx)
	d.usage.count(routes.Standby.Name, func(m *meter) {
		m.invocations++
		m.waited += time.Since(start)
	})
	return err
}

func (d *deployment) schedule(row routes.Function) {
	job := d.standIn
	if row.Name != routes.Standby.Name {
		m := d.process(row.Name)
		run := cli.FunctionOf(row)(m).Job
		if !row.Schedule.OnlyOnAWS {
			run = m.Monitor.Track(row.Name, row.Schedule.Every, run)
		}
		job = func() error {
			d.usage.count(row.Name, func(m *meter) { m.invocations++ })
			return run(d.ctx)
		}
	}
	d.every(func() time.Duration { return row.Schedule.Every }, job)
}

// The sizes of the headers, ours and CloudFront's.
const requestHeaders, answerHeaders = 700, 700

// serve gives each instance one request at a time, as Lambda does. Otherwise a request could wait for a
// mutex whose holder is asleep, and a bubble's clock stands still while anything waits for a mutex.
// The instances of publish are the exception: each stands for as many as the servers need, and locks nothing for long.
func (d *deployment) serve(row routes.Function) {
	idle := make(chan http.Handler, max(1, d.instances[row.Name]))
	for range cap(idle) {
		idle <- cli.FunctionOf(row)(d.process(row.Name)).Handler
	}
	d.Router.Add(row, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		instance := <-idle
		if row.Name == routes.Publish.Name {
			idle <- instance
		} else {
			defer func() { idle <- instance }()
		}
		instance.ServeHTTP(answer, r)
		d.usage.count(row.Name, func(m *meter) {
			m.invocations++
			m.bytes += float64(answer.Body.Len())
			m.edgeRequests++
			m.bytesSent += float64(answerHeaders + answer.Body.Len())
			m.bytesUploaded += float64(requestHeaders + max(0, r.ContentLength))
		})
		api.Write(w, answer.Code, api.JSON, answer.Body.Bytes())
	}))
}

// every calls work after each pause, until the deployment stops.
func (d *deployment) every(pause func() time.Duration, work func() error) {
	d.running.Go(func() {
		for {
			select {
			case <-time.After(pause()):
				d.report(work())
			case <-d.ctx.Done():
				return
			}
		}
	})
}

// report fails the test with an error, unless a call was throttled: each test judges that for itself.
func (d *deployment) report(err error) {
	if err != nil && d.ctx.Err() == nil && len(d.table.throttledCalls()) == 0 && d.throttledByLambda.Load() == 0 {
		d.T.Error(err)
	}
}

func (d *deployment) client(from netip.Addr, key protocol.SecretKey) *client.Client {
	caller := *d.Master
	caller.From = from
	c := caller.Client(key)
	c.Now = time.Now
	return c
}

var strangers = netip.MustParsePrefix("8.2.0.0/16")

// stranger returns a client at a random address among strangers.
func (d *deployment) stranger(key protocol.SecretKey) *client.Client {
	n := rand.Uint32()
	return d.client(netip.AddrFrom4([4]byte{8, 2, byte(n >> 8), byte(n)}), key)
}
