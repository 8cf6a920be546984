package applications

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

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

// Get returns one application, or not_found.
func (s *Applications) Get(ctx context.Context, id protocol.ApplicationID) (Application, error) {
	record, err := s.loadApplication(ctx, id)
	return record.Value, err
}

func (s *Applications) loadApplication(ctx context.Context, id protocol.ApplicationID) (record store.Record[Application], err error) {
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
	return store.LoadPage[Application](ctx, s.store, store.Query{Kind: store.Application, After: after, Limit: registry.PageSize})
}

// dossier is an application with the two records that copy its filing.
type dossier struct {
	application store.Record[Application]
	owner       store.Record[registry.Owner]
	applicant   store.Record[Applicant] // unused without a Discord id
}

func (s *Applications) loadDossier(ctx context.Context, id protocol.ApplicationID) (f dossier, err error) {
	if f.application, err = s.loadApplication(ctx, id); err != nil {
		return f, err
	}
	if f.owner, err = s.loadOwner(ctx, f.application.Value.PublicKey.ID()); err != nil {
		return f, err
	}
	f.applicant, err = s.loadApplicant(ctx, f.application.Value.Contact.DiscordID)
	return f, err
}

// save writes the application, and its filing to its key and its applicant.
func (f *dossier) save(d *audit.Decision) {
	a := &f.application.Value
	a.Updated = d.Now.Unix()
	var expires int64
	if a.Discarded() {
		expires = d.Now.Add(ClosedRetention + store.ExpiryMargin).Unix()
	}
	f.owner.Value.Applications = f.owner.Value.Applications.With(a.ApplicationSummary)
	d.Write(f.application.PutUntil(expires), f.owner.Put())
	if a.Contact.DiscordID != "" {
		f.applicant.Value.Applications = f.applicant.Value.Applications.With(a.ApplicationSummary)
		d.Write(f.applicant.Put())
	}
}
