package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/protocol"
)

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
