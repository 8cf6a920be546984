// Package gamesim plays a game server's part: it publishes and answers probes
// as the real game does, so that a master can be tried without the game.
package gamesim

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// Game is one run of a game server.
type Game struct {
	Client   *client.Client
	Instance protocol.Instance
	Host     protocol.SecretKey
	Port     uint16
	Region   string

	mu      sync.Mutex
	listing protocol.Listing
}

// NewGame returns a dedicated server that has just started, with a new host key.
func NewGame(c *client.Client, instance protocol.Instance) *Game {
	return &Game{Client: c, Instance: instance, Host: protocol.GenerateKey(), Port: 2302, listing: protocol.Listing{
		NetworkVersion: 39, Flags: protocol.FlagOpen | protocol.FlagTeams | protocol.FlagDedicated,
		Token: []byte(rand.Text()), MaxPlayers: 16, Engine: 1,
		Name: "Simulated " + protocol.Sanitize(string(instance), 20), Map: "bloodgulch", Gametype: "CTF",
	}}
}

// ID returns the game's server id.
func (g *Game) ID() protocol.ServerID {
	return protocol.NewServerID(g.Client.Key.Public().ID(), g.Instance)
}

// Change edits what the game's next listings say.
func (g *Game) Change(edit func(*protocol.Listing)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit(&g.listing)
}

// Next returns the game's next publish, with a new listing.
func (g *Game) Next() protocol.Publish {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listing.Sequence++
	g.listing.Time = uint32(g.Client.Now().Unix())
	return protocol.Publish{
		Protocol: protocol.Version, Instance: g.Instance, Listing: g.listing.Sign(g.Host), TunnelPort: g.Port,
		Dedicated: g.listing.Flags.Has(protocol.FlagDedicated), Variant: g.listing.Gametype, Build: "simulated",
		Region: g.Region, Serial: int64(g.listing.Sequence),
	}
}

// Publish sends the game's next publish.
func (g *Game) Publish(ctx context.Context) (protocol.PublishAnswer, error) {
	return g.Client.Publish(ctx, g.Next())
}

// Close sends a tombstone.
func (g *Game) Close(ctx context.Context) (protocol.PublishAnswer, error) {
	return g.Client.Publish(ctx, protocol.Publish{Protocol: protocol.Version, Instance: g.Instance, Closed: true})
}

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
