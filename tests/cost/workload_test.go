package cost

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
)

const (
	heartbeatInterval = protocol.PublishInterval * time.Second
	livelyInterval    = 15 * time.Second
	// netlistInterval is how often a game asks for the netlist, even of a master that has none.
	netlistInterval = 10 * time.Minute
)

// server is a game server, which runs one game after another.
type server struct {
	number     int
	operator   *client.Client
	port       uint16
	firewalled bool
	// restart has it close its game and start another, at once.
	restart chan struct{}
}

// startServers starts count servers, numbered from first, evenly over the given time.
func (d *deployment) startServers(first, count int, over time.Duration) (started []*server) {
	var operator *client.Client
	var address netip.Addr
	for i := range count {
		number := first + i
		if i%*perPublisher == 0 {
			address = netip.AddrFrom4([4]byte{8, 1, byte(number >> 8), byte(number)})
			operator = d.client(address, d.Approved(*perPublisher).Key)
		}
		s := &server{
			number: number, operator: operator, port: uint16(2302 + i%*perPublisher),
			firewalled: d.lively && number%10 == 9, restart: make(chan struct{}, 1),
		}
		if !s.firewalled {
			d.network.reachable.Store(netip.AddrPortFrom(address, s.port), operator.Key)
		}
		d.running.Go(func() { d.run(s, over*time.Duration(i)/time.Duration(count)) })
		started = append(started, s)
	}
	return started
}

func (d *deployment) run(s *server, wait time.Duration) {
	var game *gamesim.Game
	random, interval := rand.New(rand.NewPCG(1, uint64(s.number))), heartbeatInterval
	if d.lively && s.number%3 == 0 {
		interval = livelyInterval
	}
	nextNetlist := time.Now().Add(time.Duration(random.Int64N(int64(netlistInterval))))
	for ; ; wait = interval {
		select {
		case <-time.After(wait):
		case <-s.restart:
			_, err := game.Close(d.ctx)
			d.report(err)
			game = nil
		case <-d.ctx.Done():
			return
		}
		if game == nil || random.Float64() < *restarts*interval.Hours()/24 {
			game = gamesim.NewGame(s.operator, protocol.Instance(fmt.Sprint("game-", s.number)))
			game.Port = s.port
			game.Vary(s.number)
		}
		if interval == livelyInterval {
			game.Change(func(l *protocol.Listing) { l.Players = (l.Players + 1) % (l.MaxPlayers + 1) })
		}
		_, err := game.Publish(d.ctx)
		d.report(err)
		if time.Now().After(nextNetlist) {
			nextNetlist = nextNetlist.Add(netlistInterval)
			_, err := s.operator.Get(d.ctx, "/v1/netlist")
			d.report(err)
		}
	}
}

// startPlayers fetches the list so many times a month.
func (d *deployment) startPlayers(monthly float64) {
	if monthly <= 0 {
		return
	}
	random, gap := rand.New(rand.NewPCG(2, 0)), prices.HoursAMonth*float64(time.Hour)/monthly
	size := 0
	d.every(func() time.Duration { return time.Duration(random.ExpFloat64() * gap) }, func() error {
		if random.Float64() < *edgeHits {
			d.usage.count("edge", func(m *meter) {
				m.edgeRequests++
				m.bytesSent += float64(answerHeaders + size)
			})
			return nil
		}
		player := d.stranger(protocol.SecretKey{})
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

// network is a network on which every game that can be reached answers at once.
type network struct {
	reachable sync.Map // from a game's netip.AddrPort to its protocol.SecretKey
}

func (n *network) listen() prober.Socket {
	return &socket{network: n, answers: make(chan datagram, 4096), closed: make(chan struct{})}
}

type socket struct {
	*network
	answers chan datagram
	closed  chan struct{}
}

type datagram struct {
	data []byte
	from netip.AddrPort
}

func (s *socket) WriteToUDPAddrPort(packet []byte, to netip.AddrPort) (int, error) {
	stored, _ := s.reachable.Load(to)
	if key, reachable := stored.(protocol.SecretKey); reachable {
		probe, _ := protocol.ParseProbe(packet)
		s.answers <- datagram{probe.Answer(key).Packet(), to}
	}
	return len(packet), nil
}

func (s *socket) ReadFromUDPAddrPort(packet []byte) (int, netip.AddrPort, error) {
	select {
	case answer := <-s.answers:
		return copy(packet, answer.data), answer.from, nil
	case <-s.closed:
		return 0, netip.AddrPort{}, net.ErrClosed
	}
}

func (s *socket) Close() error {
	close(s.closed)
	return nil
}
