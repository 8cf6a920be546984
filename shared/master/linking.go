package master

import (
	"context"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
)

// Links returns the players' links.
func (m *Master) Links() *players.Links { return players.New(m.Store, m.Now, m.Settings) }

// Netlist returns the netlist.
func (m *Master) Netlist() *netlist.Netlist { return netlist.New(m.Store, m.Now, m.Log, m.Settings) }

// LinkingOn reports whether players can link, which takes a client id and its secret.
func (m *Master) LinkingOn(ctx context.Context) (bool, error) {
	if m.Settings.Discord.ClientID == "" {
		return false, nil
	}
	secret, err := m.Stored(ctx, config.DiscordClientSecret)
	return secret != "", err
}

// NetlistOn reports whether the master builds and serves a netlist.
func (m *Master) NetlistOn(ctx context.Context) (bool, error) {
	if m.Settings.NetlistForced() {
		return m.Settings.Netlist.On, nil
	}
	return m.LinkingOn(ctx)
}
