// Package applications is how an operator becomes a publisher: the form, the
// proof of a key, the limits on applying, and an approver's decision. It also
// keeps each Discord user's record: their applications, the publishers that
// they own, and any block.
//
// It depends on package registry, which knows of an application only the
// summary that is stored with its key. Each decision is one commit.
package applications

import (
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Applications holds one master's applications and applicants.
type Applications struct {
	store    store.Store
	now      func() time.Time
	settings *config.Settings
	registry *registry.Registry
}

// New returns the applications of the registry r, which must use the same store, clock and settings.
func New(s store.Store, now func() time.Time, settings *config.Settings, r *registry.Registry) *Applications {
	return &Applications{store: s, now: now, settings: settings, registry: r}
}
