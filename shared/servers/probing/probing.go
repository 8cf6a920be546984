// Package probing decides which servers to probe, and what the probers' results mean.
//
// A round is one prober's three attempts at one server. A Scheduler finds the
// rounds that are due. A prober with access to the store asks a Scheduler
// itself, and a remote prober gets its rounds over HTTP, from Leases. Each
// result goes to ReportResult, which lists a server at the first answer, and
// unlists it only when every running prober has missed it.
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
