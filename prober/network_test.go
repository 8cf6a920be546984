package prober_test

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
)

// latency is a round trip's time.
const latency = 20 * time.Millisecond

// packet is a datagram, and the address at its far end.
type packet struct {
	Peer netip.AddrPort
	Data []byte
	At   time.Time
}

// host returns its replies to a datagram from a source.
type host func(data []byte, source netip.Addr) []packet

// network exists only in memory, so its hosts may have any address.
type network struct {
	mu      sync.Mutex
	hosts   map[netip.AddrPort]host
	sockets byte
}

// Put places a host at an address, or with nil, takes it away.
func (n *network) Put(at netip.AddrPort, h host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hosts == nil {
		n.hosts = map[netip.AddrPort]host{}
	}
	n.hosts[at] = h
}

// answering returns a host that answers a master's probes as the game does, from the given address.
func answering(master protocol.KeyID, key protocol.SecretKey, from netip.AddrPort) host {
	answerer := &gamesim.Answerer{Master: master, Key: key}
	return func(data []byte, source netip.Addr) []packet {
		if answer := answerer.Answer(data, source, time.Now()); answer != nil {
			return []packet{{Peer: from, Data: answer}}
		}
		return nil
	}
}

// socket is a prober's end of a network.
type socket struct {
	network *network
	address netip.Addr
	inbox   chan packet
	closed  chan struct{}

	// Under the network's lock.
	blocked bool
	refuses bool // every write fails
	sent    []packet
}

// Socket returns a new socket, with an address of its own.
func (n *network) Socket() *socket {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sockets++
	return &socket{network: n, address: netip.AddrFrom4([4]byte{192, 0, 2, n.sockets}), inbox: make(chan packet),
		closed: make(chan struct{})}
}

// Block drops all the socket's packets in both directions, or stops doing so.
func (s *socket) Block(blocked bool) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.blocked = blocked
}

// Refuse makes every write fail, as a firewall on the prober's own machine does.
func (s *socket) Refuse() {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.refuses = true
}

// Sent returns what has been written to the socket.
func (s *socket) Sent() []packet {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	return slices.Clone(s.sent)
}

// SentTo returns what has been written to one address.
func (s *socket) SentTo(to netip.AddrPort) []packet {
	return slices.DeleteFunc(s.Sent(), func(p packet) bool { return p.Peer != to })
}

// Deliver hands the socket a packet, and waits until it is read.
func (s *socket) Deliver(p packet) {
	s.network.mu.Lock()
	blocked := s.blocked
	s.network.mu.Unlock()
	if !blocked {
		select {
		case s.inbox <- p:
		case <-s.closed:
		}
	}
}

// WriteToUDPAddrPort implements prober.Socket.
func (s *socket) WriteToUDPAddrPort(data []byte, to netip.AddrPort) (int, error) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	if s.refuses {
		return 0, os.ErrPermission
	}
	s.sent = append(s.sent, packet{to, bytes.Clone(data), time.Now()})
	if h := s.network.hosts[to]; h != nil && !s.blocked {
		for _, reply := range h(data, s.address) {
			time.AfterFunc(latency, func() { s.Deliver(reply) })
		}
	}
	return len(data), nil
}

// ReadFromUDPAddrPort implements prober.Socket.
func (s *socket) ReadFromUDPAddrPort(data []byte) (int, netip.AddrPort, error) {
	select {
	case p := <-s.inbox:
		return copy(data, p.Data), p.Peer, nil
	case <-s.closed:
		return 0, netip.AddrPort{}, net.ErrClosed
	}
}

// Close implements prober.Socket.
func (s *socket) Close() error {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	select {
	case <-s.closed:
		return net.ErrClosed
	default:
		close(s.closed)
		return nil
	}
}
