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

// hour is a deployed master at work, in a synctest bubble. It opens no socket.
type hour struct {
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
	// The publishers are approved as if long ago: without a bot, so that no notice waits.
	m.Registry = registry.New(parts.Store, time.Now, m.Log, m.Twin("APPLICATIONS_PER_HOUR=100000").Settings, m.Key.ID())
	ctx, stop := context.WithCancel(t.Context())
	h := &hour{Master: m, usage: &usage{meters: map[string]*meter{}}, ctx: ctx,
		network: &network{keys: map[netip.Addr]protocol.SecretKey{}, answers: make(chan datagram, s.servers), closed: make(chan struct{})}}

	h.deploy(routes.Publish, 1, publish.New)
	h.deploy(routes.List, *listInstances, list.New)
	h.deploy(routes.Probes, 1, probes.New)
	h.deploy(routes.Upkeep, 1, upkeep.New)
	h.deploy(routes.Notify, 1, notify.New)
	h.startGames(s.servers)
	h.startPlayers()
	p := prober.OnStore(h.process("prober"), h.network)
	if s.remote {
		p.Work = &prober.Remote{Client: h.client(netip.MustParseAddr("9.9.9.9"), protocol.SecretKey{}), Key: proberKey, Worker: "home"}
	}
	h.running.Go(func() { _ = p.Run(ctx) })

	time.Sleep(10 * time.Minute) // until it is steady
	logged := len(m.Logged.String())
	h.usage.count("", func(*meter) { h.usage.meters, h.usage.edgeRequests, h.usage.edgeBytes = map[string]*meter{}, 0, 0 })
	time.Sleep(time.Hour)
	if listed := len(m.Listed()); listed != s.servers {
		t.Errorf("%d of %d servers are listed\n%s", listed, s.servers, m.Logged)
	}
	stop()
	h.running.Wait()
	h.usage.logBytes = float64(len(m.Logged.String()) - logged)
	h.usage.alarmMetrics += 5 // the stack's own: errors, upkeep's runs, and three of throttles
	return h.usage
}

// process returns an instance of a function.
func (h *hour) process(name string) *master.Master {
	parts := h.Parts
	parts.Store = metered{parts.Store, h.usage, name}
	return master.New(parts)
}

func (h *hour) deploy(row routes.Function, instances int, build func(*master.Master) master.Function) {
	h.usage.alarmMetrics += float64(len(row.Alarms))
	invoked := func() { h.usage.count(row.Name, func(m *meter) { m.invocations++ }) }
	if row.Schedule != nil {
		m := h.process(row.Name)
		job := m.Pulsing(row.Name, row.Schedule.Every, build(m).Job)
		h.every(func() time.Duration { return row.Schedule.Every }, func() error {
			invoked()
			return job(h.ctx)
		})
		return
	}
	var warm []http.Handler
	for range instances {
		warm = append(warm, build(h.process(row.Name)).Handler)
	}
	h.Router.Add(row, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		invoked()
		answer := httptest.NewRecorder()
		warm[rand.N(len(warm))].ServeHTTP(answer, r)
		const headers = 700 // ours and CloudFront's
		h.usage.count(row.Name, func(m *meter) {
			m.bytes += float64(answer.Body.Len())
			h.usage.edgeRequests++
			h.usage.edgeBytes += float64(headers + answer.Body.Len())
		})
		api.Write(w, answer.Code, api.JSON, answer.Body.Bytes())
	}))
}

// every calls work after each pause, until the hour is over.
func (h *hour) every(pause func() time.Duration, work func() error) {
	h.running.Go(func() {
		for {
			select {
			case <-time.After(pause()):
			case <-h.ctx.Done():
				return
			}
			if err := work(); err != nil && h.ctx.Err() == nil {
				h.T.Error(err)
			}
		}
	})
}

func (h *hour) client(from netip.Addr, key protocol.SecretKey) *client.Client {
	caller := *h.Master
	caller.From = from
	c := caller.Client(key)
	c.Now = time.Now
	return c
}

func (h *hour) startGames(servers int) {
	var operator *client.Client
	for i := range servers {
		if n := i / *perPublisher; i%*perPublisher == 0 {
			address, key := netip.AddrFrom4([4]byte{8, 1, byte(n >> 8), byte(n)}), h.Approved(*perPublisher).Key
			operator, h.network.keys[address] = h.client(address, key), key
		}
		c, random := operator, rand.New(rand.NewPCG(1, uint64(i)))
		var game *gamesim.Game
		next := protocol.PublishInterval * time.Second * time.Duration(i) / time.Duration(servers)
		h.every(func() time.Duration { return next }, func() error {
			if game == nil || random.Float64() < *restarts*protocol.PublishInterval/(24*3600) {
				game = gamesim.NewGame(c, protocol.Instance(fmt.Sprint("game-", i)))
				game.Dress(i)
			}
			next = protocol.PublishInterval * time.Second
			_, err := game.Publish(h.ctx)
			return err
		})
	}
}

func (h *hour) startPlayers() {
	random, gap := rand.New(rand.NewPCG(2, 0)), hoursAMonth*float64(time.Hour) / *fetches
	size := 0
	if *fetches <= 0 {
		return
	}
	h.every(func() time.Duration { return time.Duration(random.ExpFloat64() * gap) }, func() error {
		if random.Float64() < *edgeHits {
			h.usage.count("", func(*meter) {
				h.usage.edgeRequests, h.usage.edgeBytes = h.usage.edgeRequests+1, h.usage.edgeBytes+float64(size)
			})
			return nil
		}
		player := h.client(netip.AddrFrom4([4]byte{8, 2, byte(random.Uint32()), byte(random.Uint32())}), protocol.SecretKey{})
		r, _ := player.Request(h.ctx, http.MethodGet, "/v1/servers?network_version=39", nil)
		if *gzipped {
			r.Header.Set("Accept-Encoding", "gzip")
		}
		answer, err := player.Do(r)
		if size = len(answer.Body); err != nil {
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
