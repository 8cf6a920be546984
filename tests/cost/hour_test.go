package cost

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/functions/probes"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

const proberKey = "a key for the simulation"

// deployment is a master as AWS would run it, in a synctest bubble. It opens no socket.
type deployment struct {
	*mastertest.Master
	usage   *usage
	ctx     context.Context
	running sync.WaitGroup
	network *network
}

func simulateAnHour(t *testing.T, s setup) *usage {
	m := mastertest.New(t, "DISCORD_GUILD=1", "DISCORD_CHANNEL=2", "PROBER_KEY="+proberKey)
	parts := m.Parts
	parts.Now, parts.Store = time.Now, storetest.NewMemory(time.Now)
	m.Master = master.New(parts)
	// The publishers are approved as if long ago: without a bot, so that no notice is queued.
	m.Registry = registry.New(parts.Store, time.Now, m.Log, m.Twin("APPLICATIONS_PER_HOUR=100000").Settings, m.Key.ID())
	ctx, stop := context.WithCancel(t.Context())
	d := &deployment{Master: m, usage: &usage{meters: map[string]*meter{}}, ctx: ctx}
	d.network = &network{
		keys:    map[netip.Addr]protocol.SecretKey{},
		answers: make(chan datagram, s.servers),
		closed:  make(chan struct{}),
	}

	d.deploy(routes.Publish, 1, publish.New)
	d.deploy(routes.List, *listInstances, list.New)
	d.deploy(routes.Probes, 1, probes.New)
	d.deploy(routes.Upkeep, 1, upkeep.New)
	d.deploy(routes.Notify, 1, notify.New)
	d.startGames(s.servers)
	d.startPlayers()
	p := prober.OnStore(d.process("prober"), d.network)
	if s.remote {
		p.Work = &prober.Remote{
			Client: d.client(netip.MustParseAddr("9.9.9.9"), protocol.SecretKey{}), Key: proberKey, Worker: "home",
		}
	}
	d.running.Go(func() { _ = p.Run(ctx) })

	time.Sleep(10 * time.Minute) // until it is steady
	logged := len(m.Logged.String())
	d.usage.count("", func(*meter) {
		d.usage.meters, d.usage.edgeRequests, d.usage.edgeBytes = map[string]*meter{}, 0, 0
	})
	time.Sleep(time.Hour)
	if listed := len(m.Listed()); listed != s.servers {
		t.Errorf("%d of %d servers are listed\n%s", listed, s.servers, m.Logged)
	}
	stop()
	d.running.Wait()
	d.usage.logBytes = float64(len(m.Logged.String()) - logged)
	d.usage.alarmMetrics += 5 // the stack's own: errors, upkeep's runs, and three of throttles
	return d.usage
}

// process returns an instance of a function.
func (d *deployment) process(name string) *master.Master {
	parts := d.Parts
	parts.Store = metered{parts.Store, d.usage, name}
	return master.New(parts)
}

func (d *deployment) deploy(row routes.Function, instances int, build func(*master.Master) master.Function) {
	d.usage.alarmMetrics += float64(len(row.Alarms))
	invoked := func() { d.usage.count(row.Name, func(m *meter) { m.invocations++ }) }
	if row.Schedule != nil {
		m := d.process(row.Name)
		job := m.Monitor.Track(row.Name, row.Schedule.Every, build(m).Job)
		d.every(func() time.Duration { return row.Schedule.Every }, func() error {
			invoked()
			return job(d.ctx)
		})
		return
	}
	var warm []http.Handler
	for range instances {
		warm = append(warm, build(d.process(row.Name)).Handler)
	}
	d.Router.Add(row, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		invoked()
		answer := httptest.NewRecorder()
		warm[rand.N(len(warm))].ServeHTTP(answer, r)
		const headers = 700 // ours and CloudFront's
		d.usage.count(row.Name, func(m *meter) {
			m.bytes += float64(answer.Body.Len())
			d.usage.edgeRequests++
			d.usage.edgeBytes += float64(headers + answer.Body.Len())
		})
		api.Write(w, answer.Code, api.JSON, answer.Body.Bytes())
	}))
}

// every calls work after each pause, until the hour is over.
func (d *deployment) every(pause func() time.Duration, work func() error) {
	d.running.Go(func() {
		for {
			select {
			case <-time.After(pause()):
			case <-d.ctx.Done():
				return
			}
			if err := work(); err != nil && d.ctx.Err() == nil {
				d.T.Error(err)
			}
		}
	})
}

func (d *deployment) client(from netip.Addr, key protocol.SecretKey) *client.Client {
	caller := *d.Master
	caller.From = from
	c := caller.Client(key)
	c.Now = time.Now
	return c
}

func (d *deployment) startGames(servers int) {
	var operator *client.Client
	for i := range servers {
		if n := i / *perPublisher; i%*perPublisher == 0 {
			address, key := netip.AddrFrom4([4]byte{8, 1, byte(n >> 8), byte(n)}), d.Approved(*perPublisher).Key
			operator, d.network.keys[address] = d.client(address, key), key
		}
		c, random := operator, rand.New(rand.NewPCG(1, uint64(i)))
		var game *gamesim.Game
		next := protocol.PublishInterval * time.Second * time.Duration(i) / time.Duration(servers)
		d.every(func() time.Duration { return next }, func() error {
			if game == nil || random.Float64() < *restarts*protocol.PublishInterval/(24*3600) {
				game = gamesim.NewGame(c, protocol.Instance(fmt.Sprint("game-", i)))
				game.Vary(i)
			}
			next = protocol.PublishInterval * time.Second
			_, err := game.Publish(d.ctx)
			return err
		})
	}
}

func (d *deployment) startPlayers() {
	random, gap := rand.New(rand.NewPCG(2, 0)), hoursAMonth*float64(time.Hour) / *fetches
	size := 0
	if *fetches <= 0 {
		return
	}
	d.every(func() time.Duration { return time.Duration(random.ExpFloat64() * gap) }, func() error {
		if random.Float64() < *edgeHits {
			d.usage.count("", func(*meter) {
				d.usage.edgeRequests, d.usage.edgeBytes = d.usage.edgeRequests+1, d.usage.edgeBytes+float64(size)
			})
			return nil
		}
		player := d.client(netip.AddrFrom4([4]byte{8, 2, byte(random.Uint32()), byte(random.Uint32())}),
			protocol.SecretKey{})
		r, _ := player.Request(d.ctx, http.MethodGet, "/v1/servers?network_version=39", nil)
		if *gzipped {
			r.Header.Set("Accept-Encoding", "gzip")
		}
		answer, err := player.Do(r)
		size = len(answer.Body)
		if err != nil {
			return err
		}
		return answer.Err()
	})
}

// network is a prober's socket, on a network where every game answers at once.
type network struct {
	keys    map[netip.Addr]protocol.SecretKey
	answers chan datagram
	closed  chan struct{}
}

type datagram struct {
	data []byte
	from netip.AddrPort
}

func (n *network) WriteToUDPAddrPort(packet []byte, to netip.AddrPort) (int, error) {
	probe, _ := protocol.ParseProbe(packet)
	n.answers <- datagram{probe.Answer(n.keys[to.Addr()]).Packet(), to}
	return len(packet), nil
}

func (n *network) ReadFromUDPAddrPort(packet []byte) (int, netip.AddrPort, error) {
	select {
	case answer := <-n.answers:
		return copy(packet, answer.data), answer.from, nil
	case <-n.closed:
		return 0, netip.AddrPort{}, net.ErrClosed
	}
}

func (n *network) Close() error {
	close(n.closed)
	return nil
}
