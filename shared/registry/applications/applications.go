// Package applications is how an operator becomes a publisher: the form, the
// proof of a key, the limits on applying, and an approver's decision. It also
// keeps each Discord user's record: their applications, the publishers that
// they own, and any block.
//
// It depends on package registry, which knows of an application only the
// summary that is stored with its key. Each decision is one commit.
package applications

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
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

// ClosedRetention is how long a denied or withdrawn application is kept.
const ClosedRetention = 30 * 24 * time.Hour

// Application is an operator's request to become a publisher.
type Application struct {
	registry.ApplicationSummary
	Name      string               `json:"name"`
	PublicKey protocol.PublicKey   `json:"public_key"`
	Servers   int                  `json:"servers"`
	Region    string               `json:"region"`
	Note      string               `json:"note"`
	Proven    bool                 `json:"proven"`
	Contact   registry.Contact     `json:"contact"`
	Publisher protocol.PublisherID `json:"publisher,omitempty"`
	DecidedBy string               `json:"decided_by,omitempty"`
	Updated   int64                `json:"updated"`
}

// SortKey lets the store tell a damaged item.
func (a Application) SortKey() string { return string(a.ID) }

// Get returns one application, or not_found.
func (s *Applications) Get(ctx context.Context, id protocol.ApplicationID) (Application, error) {
	record, err := s.loadApplication(ctx, id)
	return record.Value, err
}

func (s *Applications) loadApplication(ctx context.Context,
	id protocol.ApplicationID,
) (record store.Record[Application], err error) {
	if id.Valid() {
		record, err = store.Load[Application](ctx, s.store, store.Application.Key(string(id)))
	}
	if err == nil && !record.Exists() {
		err = protocol.Refuse(protocol.CodeNotFound, "there is no application %q", protocol.Sanitize(string(id), 40))
	}
	return record, err
}

// All returns every application, oldest first.
func (s *Applications) All(ctx context.Context) ([]Application, error) {
	all, err := store.LoadPage[Application](ctx, s.store, store.Query{Kind: store.Application})
	slices.SortStableFunc(all.Records, func(a, b Application) int { return cmp.Compare(a.Created, b.Created) })
	return all.Records, err
}

// Page returns the applications whose ids come after the given text.
func (s *Applications) Page(ctx context.Context, after string) (store.Page[Application], error) {
	return store.LoadPage[Application](ctx, s.store,
		store.Query{Kind: store.Application, After: after, Limit: registry.PageSize})
}

// linkedRecords is an application with the two records that copy its summary.
type linkedRecords struct {
	application store.Record[Application]
	owner       store.Record[registry.Owner]
	applicant   store.Record[Applicant] // unused without a Discord id
}

func (s *Applications) loadLinked(ctx context.Context, id protocol.ApplicationID) (linked linkedRecords, err error) {
	linked.application, err = s.loadApplication(ctx, id)
	if err != nil {
		return linked, err
	}
	linked.owner, err = s.registry.LoadOwner(ctx, linked.application.Value.PublicKey.ID())
	if err != nil {
		return linked, err
	}
	linked.applicant, err = s.loadApplicant(ctx, linked.application.Value.Contact.DiscordID)
	return linked, err
}

// save adds the application to a decision, as changed now.
func (linked *linkedRecords) save(d *audit.Decision) {
	linked.application.Value.Updated = d.Now.Unix()
	d.Write(linked.writes()...)
}

// writes stores the application, and copies its summary to its key and its applicant.
func (linked *linkedRecords) writes() []store.Write {
	a := linked.application.Value
	var expires int64
	if a.Discarded() {
		expires = a.Updated + int64((ClosedRetention + store.ExpiryMargin).Seconds())
	}
	linked.owner.Value.Applications = linked.owner.Value.Applications.With(a.ApplicationSummary)
	writes := []store.Write{linked.application.PutUntil(expires), linked.owner.Put()}
	if a.Contact.DiscordID != "" {
		linked.applicant.Value.Applications = linked.applicant.Value.Applications.With(a.ApplicationSummary)
		writes = append(writes, linked.applicant.Put())
	}
	return writes
}
