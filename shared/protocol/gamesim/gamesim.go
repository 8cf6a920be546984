// Package gamesim plays a game server's part: it publishes and answers probes
// as the real game does, so that a master can be tried without the game.
package gamesim

import (
	"context"
	"crypto/rand"
	"sync"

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
