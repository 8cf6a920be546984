package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
)

// serversFlag is the flag of the commands that simulate servers.
type serversFlag struct {
	Servers int `default:"${servers}" help:"How many game servers to simulate."`
}

func (f serversFlag) Validate() error {
	if f.Servers < 1 || f.Servers > registry.MaxQuota {
		return fmt.Errorf("--servers must be from 1 to %d", registry.MaxQuota)
	}
	return nil
}

type simulateCmd struct {
	masterArgs
	Key         string `default:"publisher.key" help:"The publisher's key file. If there is none, it is made." placeholder:"FILE"`
	Enrol       bool   `help:"First apply with the key, and approve the application. Run it where the master's other commands work."`
	serversFlag `set:"servers=4"`
}

func (simulateCmd) Help() string {
	return "The servers publish and answer probes until you stop them, and then close.\n\n" + examples(
		"opence-master simulate http://127.0.0.1:8090 ed25519:3d40... --enrol",
		"opence-master simulate https://master.example.org ed25519:3d40... --key publisher.key --servers 2")
}

func (c *simulateCmd) Run(ctx context.Context, e *env) error {
	line, err := c.parse()
	if err != nil {
		return err
	}
	key, err := config.ReadKeyFile(c.Key)
	if errors.Is(err, os.ErrNotExist) {
		key = protocol.GenerateKey()
		err = config.WriteKeyFile(c.Key, key)
		if err == nil {
			e.printf("made %s, with the public key %s", c.Key, key.Public())
		}
	}
	if err != nil {
		return err
	}
	if c.Enrol {
		m, err := e.master(ctx)
		if err != nil {
			return err
		}
		if m.Key != line.Key {
			return usageError("--enrol works only on your own master, and this key is another master's: " +
				"run it in that master's folder, or leave out --enrol")
		}
		if err := enrol(ctx, e.output, m, key, "Simulated servers", c.Servers); err != nil {
			return err
		}
	}
	games := newGames(line, slices.Repeat([]protocol.SecretKey{key}, c.Servers))
	if taken := alreadyLive(ctx, games); len(taken) > 0 {
		e.printf("this takes over %s, which %s has live already. To run more servers beside them, give --key another file",
			strings.Join(taken, ", "), c.Key)
	}
	return runGames(ctx, e.output, line, games)
}

// alreadyLive returns the instances of one key's games that the master has live now.
func alreadyLive(ctx context.Context, games []*gamesim.Game) (instances []string) {
	me, err := games[0].Client.Me(ctx)
	if err != nil || me.Publisher == nil {
		return nil // the first publish reports why
	}
	for _, game := range games {
		if slices.ContainsFunc(me.Publisher.Servers, func(s protocol.MeServer) bool { return s.Instance == game.Instance }) {
			instances = append(instances, string(game.Instance))
		}
	}
	return instances
}

// enrol applies with a key and approves it, unless it is a publisher's already.
func enrol(ctx context.Context, out *output, m *master.Master, key protocol.SecretKey, name string, servers int) error {
	if _, err := m.Registry.KeyHolder(ctx, key.Public().ID()); protocol.CodeOf(err) != protocol.CodeNotFound {
		return err
	}
	nonce, err := m.Applications.Challenge(ctx, "")
	if err != nil {
		return err
	}
	a, err := m.Applications.Apply(ctx, currentUser(), applications.Form{
		Name: name, Key: key.Public(), Servers: min(servers, applications.MaxServersAsked),
		Proof: applications.Prove(key, nonce),
	})
	if err != nil {
		return err
	}
	verdict, err := m.Applications.Enrol(ctx, currentUser(), a.ID, max(servers, m.Settings.DefaultQuota))
	if err == nil {
		out.printf("%s", verdict.Summary)
	}
	return err
}

// newGames returns a game for each key.
func newGames(line protocol.Master, keys []protocol.SecretKey) []*gamesim.Game {
	games := make([]*gamesim.Game, len(keys))
	for i, key := range keys {
		games[i] = gamesim.NewGame(client.New(line, key), protocol.Instance(fmt.Sprintf("sim-%d", i+1)))
		games[i].Vary(i)
	}
	return games
}

// runGames runs the games until ctx ends.
func runGames(ctx context.Context, out *output, line protocol.Master, games []*gamesim.Game) error {
	// The games listen on every address only if the master is on another machine.
	address := netip.IPv4Unspecified()
	if config.LoopbackURL(line.URL) {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	for _, game := range games {
		socket, err := game.Listen(address)
		if err != nil {
			return err
		}
		defer socket.Close()
	}
	var running sync.WaitGroup
	var printing sync.Mutex
	for _, game := range games {
		running.Go(func() {
			game.Play(ctx, func(outcome string) {
				printing.Lock()
				defer printing.Unlock()
				out.printf("%s: %s", game.Instance, outcome)
			})
		})
	}
	running.Wait()
	return nil
}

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
