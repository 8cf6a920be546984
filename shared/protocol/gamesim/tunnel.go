package gamesim

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Listen gives the game a UDP port on the given address, and answers probes
// there until the result is closed.
func (g *Game) Listen(address netip.Addr) (io.Closer, error) {
	socket, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	if err != nil {
		return nil, err
	}
	g.Port = netip.MustParseAddrPort(socket.LocalAddr().String()).Port()
	answerer := &Answerer{Master: g.Client.Master.Key.ID(), Key: g.Client.Key}
	go func() {
		for packet := make([]byte, 128); ; {
			n, from, err := socket.ReadFromUDPAddrPort(packet)
			if err != nil {
				return
			}
			if answer := answerer.Answer(packet[:n], from.Addr(), time.Now()); answer != nil {
				_, _ = socket.WriteToUDPAddrPort(answer, from) // a failed send is like a lost packet
			}
		}
	}()
	return socket, nil
}

// Answerer answers probes within the limits that keep a game from reflecting traffic.
type Answerer struct {
	Master protocol.KeyID
	Key    protocol.SecretKey

	second  int64
	nonces  []protocol.Nonce // answered in this second
	sources map[netip.Addr]int
}

// Answer returns the reply to a packet, or nil.
func (a *Answerer) Answer(packet []byte, from netip.Addr, now time.Time) []byte {
	const perSecond, perSource = 10, 2
	if now.Unix() != a.second {
		a.second, a.nonces, a.sources = now.Unix(), nil, map[netip.Addr]int{}
	}
	probe, valid := protocol.ParseProbe(packet)
	if !valid || probe.Master != a.Master || slices.Contains(a.nonces, probe.Nonce) || len(a.nonces) >= perSecond ||
		a.sources[from] >= perSource {
		return nil
	}
	a.nonces = append(a.nonces, probe.Nonce)
	a.sources[from]++
	return probe.Answer(a.Key).Packet()
}
