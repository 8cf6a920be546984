// Package probing decides which servers to probe, and what the probers' results mean.
package probing

import (
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Probes takes probers' results, and makes schedulers and leases.
type Probes struct {
	store    store.Store
	now      func() time.Time
	settings *config.Settings
	servers  *servers.Servers
}

// New returns the probes of the given servers.
func New(s store.Store, now func() time.Time, settings *config.Settings, all *servers.Servers) *Probes {
	return &Probes{store: s, now: now, settings: settings, servers: all}
}
