package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
)

type demoCmd struct {
	Listen      string `default:"127.0.0.1:8090" help:"The address and port to serve on."`
	serversFlag `set:"servers=12"`
}

func (demoCmd) Help() string {
	return "It ignores your settings, and deletes its database when it stops.\n\n" +
		examples("opence-master demo --servers 40")
}

func (c *demoCmd) Run(ctx context.Context, e *env) error {
	folder, err := os.MkdirTemp("", "opence-demo-")
	if err != nil {
		return err
	}
	dbFile, keyFile := filepath.Join(folder, "master.db"), filepath.Join(folder, "master.key")
	own := []string{"MASTER_DB=" + dbFile, "MASTER_KEY=" + keyFile, "MASTER_LISTEN=" + c.Listen}
	e.sources.file = new(tomlfile.File)
	e.environ = slices.Concat(own, []string{"MASTER_NAME=OpenCE Demo", "MASTER_BACKUP_DAYS=0",
		"MASTER_PROBE_LISTEN=127.0.0.1:0", "MASTER_STUN_SERVERS=",
		"MASTER_PUBLISH_RATE=100000", "MASTER_LIST_RATE=100000"}) // everything comes from one address
	if err := config.WriteKeyFile(keyFile, protocol.GenerateKey()); err != nil {
		return err
	}

	// The master outlives the games, so that they can publish that they have closed.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	var simulateErr error
	err = (&serveCmd{}).serve(serving, e, func(m *master.Master) {
		defer stopServing()
		e.printf("to manage it from another terminal: export %s", strings.Join(own, " "))
		simulateErr = c.simulate(ctx, e.output, m)
	})
	e.closers = append(e.closers, func() error { return os.RemoveAll(folder) })
	return errors.Join(err, simulateErr)
}

func (c *demoCmd) simulate(ctx context.Context, out *output, m *master.Master) error {
	const serversEach = 4
	clubs := []string{"Gulch Club", "Ring Runners", "Night Owls"}
	line, err := m.Line(ctx)
	if err != nil {
		return err
	}
	var keys []protocol.SecretKey
	for n := 0; len(keys) < c.Servers; n++ {
		key, name := protocol.GenerateKey(), clubs[n%len(clubs)]
		if n >= len(clubs) {
			name += fmt.Sprintf(" %d", 1+n/len(clubs))
		}
		if err := enrol(ctx, out, m, key, name, serversEach); err != nil {
			return err
		}
		keys = append(keys, slices.Repeat([]protocol.SecretKey{key}, serversEach)...)
	}
	games := newGames(line, keys[:c.Servers])
	if err := simulateHistory(ctx, m, games); err != nil {
		return err
	}
	out.printf("made up a month of history, which is marked as simulated")
	showURL := time.AfterFunc(2*time.Second, func() {
		out.printf("see the list at %s/ or with: opence-master browse %s", line.URL, line)
	})
	defer showURL.Stop()
	return runGames(ctx, out, line, games)
}

// simulateHistory gives the games a month's past. The last of several is a newcomer, and one more has stopped.
func simulateHistory(ctx context.Context, m *master.Master, games []*gamesim.Game) error {
	const day = 24 * time.Hour
	var fleet []history.SimulatedServer
	for _, game := range games {
		owner, err := m.Registry.KeyHolder(ctx, game.Client.Key.Public().ID())
		if err != nil {
			return err
		}
		listing, err := protocol.ParseListing(game.Next().Listing)
		if err != nil {
			return err
		}
		fleet = append(fleet, history.SimulatedServer{
			Publisher: owner.Publisher, Key: owner.PublicKey, Instance: game.Instance, Name: listing.Name,
			Region: game.Region, NetworkVersion: listing.NetworkVersion,
		})
	}
	if len(fleet) > 1 {
		fleet[len(fleet)-1].From = m.Now().Add(-2 * day)
	}
	stopped := fleet[0]
	stopped.Instance, stopped.Name, stopped.Until = "sim-stopped", "Old Guard", m.Now().Add(-4*day)
	stopped.NetworkVersion--
	return history.Simulate(ctx, m.History, append(fleet, stopped), 30*day, 1)
}
