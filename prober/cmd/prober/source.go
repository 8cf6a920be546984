package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"time"

	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// remote reaches a master over HTTPS.
type remote struct {
	settings *config.Settings
	work     *prober.Remote
}

// newRemote returns the way to a master's URL. If the settings name no prober, it makes up a name and puts it there.
func newRemote(masterURL string, allowPrivate bool, settings *config.Settings) (remote, error) {
	if settings.Probing.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			return remote{}, fmt.Errorf("give --worker NAME, because the host's name is unknown: %w", err)
		}
		// The name is public, and a host's name often contains its address.
		sum := sha256.Sum256([]byte(host))
		settings.Probing.Name = fmt.Sprintf("remote-%x", sum[:2])
	}
	return remote{settings, &prober.Remote{
		Client: client.New(protocol.Master{URL: masterURL}, protocol.SecretKey{}), Key: settings.Probing.Key,
		Worker: protocol.Worker(settings.Probing.Name), Private: allowPrivate || isPrivate(masterURL),
	}}, nil
}

// isPrivate reports whether a URL plainly names this machine or its network.
func isPrivate(masterURL string) bool {
	u, err := url.Parse(masterURL)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Hostname() == "localhost" || protocol.Private(address)
}

func (r remote) probe(ctx context.Context) error {
	if r.work.Key == "" {
		return &config.Error{Setting: config.ProberKey, Problem: "must be set, to the same secret as on the master"}
	}
	if err := r.work.Check(ctx, r.settings.PublicKey); err != nil {
		return err
	}
	socket, err := prober.Listen(r.settings.Probing.Listen)
	if err != nil {
		return err
	}
	fmt.Printf("probing for %s as %s\n", r.work.Client.Master.URL, r.work.Worker)
	p := &prober.Prober{Work: r.work, Socket: socket, STUN: r.settings.Probing.STUN, Log: master.NewLog(os.Stderr, r.settings)}
	return p.Run(ctx)
}

func (r remote) pulses(ctx context.Context) ([]protocol.HealthPulse, error) {
	health, err := r.work.Client.Health(ctx)
	return health.Pulses, err
}

// onStore reaches a master through its store.
type onStore struct{ settings *config.Settings }

// open calls work with the master that the settings describe.
func (s onStore) open(ctx context.Context, work func(*master.Master) error) error {
	opener := &open.Opener{Settings: s.settings, Log: os.Stderr}
	m, err := opener.ForProber(ctx)
	if err != nil {
		return err
	}
	return errors.Join(work(m), opener.Close())
}

func (s onStore) probe(ctx context.Context) error {
	return s.open(ctx, func(m *master.Master) error {
		socket, err := prober.Listen(m.Settings.Probing.Listen)
		if err != nil {
			return err
		}
		fmt.Printf("probing for master %s\n", m.Key.ID())
		err = prober.OnStore(m, socket).Run(ctx)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		m.Metrics.Flush(ctx)
		return err
	})
}

func (s onStore) pulses(ctx context.Context) (pulses []protocol.HealthPulse, err error) {
	err = s.open(ctx, func(m *master.Master) error {
		health, err := m.Monitor.Report(ctx)
		pulses = health.Pulses
		return err
	})
	return pulses, err
}
