// Package netlist builds the list of VPN, Tor and datacenter addresses.
//
// A run fetches the sources that are due, keeping each one's last good copy;
// compiles the copies and the admins' rules into one set of addresses; and
// publishes that set unless it is the same, too large, or held for an admin (see State.WhyHeld).
// Copies and builds are stored in chunks (see blob). One item names the copies and another the
// builds, so a single conditional write switches every reader over.
package netlist

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
)

// Netlist is one master's netlist.
type Netlist struct {
	store    store.Store
	now      func() time.Time
	log      *slog.Logger
	settings config.Netlist
}

// New returns the netlist in a store.
func New(s store.Store, now func() time.Time, log *slog.Logger, settings *config.Settings) *Netlist {
	return &Netlist{store: s, now: now, log: log, settings: settings.Netlist}
}

// Run fetches the sources that are due (every one, if all is set), builds, and removes what is no longer used.
func (n *Netlist) Run(ctx context.Context, all bool) error {
	// A copy that could not be stored must not keep the others out of the build.
	refreshErr := n.refresh(ctx, all)
	_, buildErr := n.build(ctx)
	return errors.Join(refreshErr, buildErr, n.deleteUnusedBlobs(ctx))
}

func (n *Netlist) deleteUnusedBlobs(ctx context.Context) error {
	asOf := n.now()
	status, err := n.Status(ctx)
	if err != nil {
		return err
	}
	var contents []blob
	for _, s := range status.Sources {
		contents = append(contents, s.Content)
	}
	return errors.Join(
		n.sweep(ctx, store.Netlist, asOf, status.Current.Content, status.Held.Content),
		n.sweep(ctx, store.NetlistSource, asOf, contents...),
	)
}
