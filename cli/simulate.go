package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/opence-serverless/master/shared/config"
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
		// The games run for long, and an open database would get in the way of a move or a restore.
		if err := e.opener.Close(); err != nil {
			return err
		}
	}
	games := newGames(line, slices.Repeat([]protocol.SecretKey{key}, c.Servers))
	if taken := alreadyLive(ctx, games); len(taken) > 0 {
		e.printf("this takes over %s, which %s has published in the last %d s. "+
			"To run more servers beside them, give --key another file",
			strings.Join(taken, ", "), c.Key, protocol.TTL)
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
	result, err := m.Applications.Enrol(ctx, currentUser(), a.ID, max(servers, m.Settings.DefaultQuota))
	if err == nil {
		out.printf("%s", result.Summary)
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
