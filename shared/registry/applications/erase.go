package applications

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// The audit trail's actions for erasures.
const (
	forgetAction = "forget contact"
	deleteAction = "delete"
)

// ForgetContact erases who is behind a publisher: its contact, the contact and
// the note of its applications, and a Discord user's ownership of it. The
// publisher stands as it did. It looks through every application and applicant, so that nothing is missed.
func (s *Applications) ForgetContact(ctx context.Context, actor audit.Actor, id protocol.PublisherID) (audit.Outcome, error) {
	if _, err := s.registry.Publisher(ctx, id); err != nil {
		return audit.Outcome{}, err
	}
	var outcome audit.Outcome
	err := s.registry.Decide(ctx, actor, func(d *audit.Decision) error {
		contact, err := store.LoadOrAbsent[registry.Contact](ctx, s.store, registry.ContactKey(id))
		if err != nil {
			return err
		}
		d.Write(contact.Delete())
		if err := d.MarkRemoved(ctx, s.store, contact.Key, ""); err != nil {
			return err
		}
		applications, err := s.forgetApplications(ctx, d, id)
		if err != nil {
			return err
		}
		users, err := s.forgetApplicants(ctx, d, id, applications)
		if err != nil {
			return err
		}
		outcome = audit.Outcome{Summary: fmt.Sprintf("%s has no contact details", id)}
		if contact.Exists() || contact.Damaged != "" || len(applications)+len(users) > 0 {
			d.Record(forgetAction, string(id), "")
			outcome = audit.Outcome{Changed: true, Summary: fmt.Sprintf("erased the contact details of %s", id),
				Warning: stillKnown(users)}
		}
		return nil
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	return outcome, nil
}

// forgetApplications erases the applicant from a publisher's applications, and
// returns those that it changed. A peer or an import can give it more than one.
func (s *Applications) forgetApplications(ctx context.Context, d *audit.Decision,
	id protocol.PublisherID,
) (changed []protocol.ApplicationID, err error) {
	records, err := store.LoadContaining[Application](ctx, s.store, store.Application, string(id))
	for _, record := range records {
		a := &record.Value
		if a.Publisher != id || a.Contact == (registry.Contact{}) && a.Note == "" {
			continue
		}
		a.Contact, a.Note = registry.Contact{}, "" // the form asks the note to say who they are
		d.Write(record.PutUntil(record.Expires))
		if err := d.MarkRemoved(ctx, s.store, record.Key, contactPart); err != nil {
			return nil, err
		}
		s.registry.Notify(d, outbox.Notice{Event: outbox.Closed, Application: a.ID}) // its post names them too
		changed = append(changed, a.ID)
	}
	return changed, err
}

// forgetApplicants takes a publisher and its applications from every Discord
// user who has them, and returns what is left of those users' records.
func (s *Applications) forgetApplicants(ctx context.Context, d *audit.Decision,
	id protocol.PublisherID, applications []protocol.ApplicationID,
) (left []Applicant, err error) {
	texts := []string{string(id)}
	for _, application := range applications {
		texts = append(texts, string(application))
	}
	records, err := store.LoadContaining[Applicant](ctx, s.store, store.Applicant, texts...)
	for _, record := range records {
		a := &record.Value
		before := len(a.Publishers) + len(a.Applications)
		a.Publishers = slices.DeleteFunc(a.Publishers, func(owned protocol.PublisherID) bool { return owned == id })
		a.Applications = slices.DeleteFunc(a.Applications,
			func(summary registry.ApplicationSummary) bool { return slices.Contains(applications, summary.ID) })
		if len(a.Publishers)+len(a.Applications) < before {
			a.Alerts = a.Alerts && len(a.Publishers) > 0
			d.Write(saveApplicant(record))
			left = append(left, *a)
		}
	}
	return left, err
}

// stillKnown says what else keeps these users' ids, if anything does.
func stillKnown(users []Applicant) string {
	var reasons []string
	for _, a := range users {
		for _, id := range a.Publishers {
			reasons = append(reasons, "publisher "+string(id))
		}
		for _, summary := range a.Applications {
			reasons = append(reasons, fmt.Sprintf("%s application %s", summary.Status, summary.ID))
		}
		if a.Block != nil {
			reasons = append(reasons, "a block")
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return "the same Discord user is still on record for: " + strings.Join(reasons, ", ")
}

// Purge deletes the applications that were denied or withdrawn 30 days ago,
// and their summaries. It works from the summaries, so that it also finds
// those of one that expired while upkeep was not running.
func (s *Applications) Purge(ctx context.Context) error {
	return errors.Join(
		purgeSummaries(ctx, s, store.KeyOwner,
			func(o *registry.Owner) *registry.ApplicationSummaries { return &o.Applications },
			func(o registry.Owner) bool { return o.Publisher == "" && len(o.Applications) == 0 }),
		purgeSummaries(ctx, s, store.Applicant,
			func(a *Applicant) *registry.ApplicationSummaries { return &a.Applications },
			Applicant.unused),
	)
}

// purgeSummaries removes the overdue summaries from every record of a kind, and
// deletes a record that this leaves unused.
func purgeSummaries[T any](ctx context.Context, s *Applications, kind store.Kind,
	summaries func(*T) *registry.ApplicationSummaries, unused func(T) bool,
) error {
	var errs []error
	for seen, err := range store.EachRecord[T](ctx, s.store, store.Query{Kind: kind}) {
		if err != nil {
			return err
		}
		for _, summary := range *summaries(&seen.Value) {
			if !summary.Discarded() || !s.overdue(summary.Created) {
				continue
			}
			gone, err := s.deleteApplication(ctx, summary.ID)
			if gone {
				err = store.Update(ctx, s.store, seen.Key, func(record store.Record[T]) ([]store.Write, error) {
					*summaries(&record.Value) = summaries(&record.Value).Without(summary.ID)
					if unused(record.Value) {
						return []store.Write{record.Delete()}, nil
					}
					return []store.Write{record.Put()}, nil
				})
			}
			errs = append(errs, store.SkipDamage(ctx, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Applications) overdue(since int64) bool {
	return s.now().Sub(time.Unix(since, 0)) >= ClosedRetention
}

// deleteApplication deletes a discarded application if it is overdue, and
// reports whether it is gone. A crash after it leaves summaries, for the next run.
func (s *Applications) deleteApplication(ctx context.Context, id protocol.ApplicationID) (gone bool, err error) {
	err = s.registry.Decide(ctx, audit.Actor{Via: audit.Job, Name: "upkeep"}, func(d *audit.Decision) error {
		items, err := s.store.Get(ctx, store.Application.Key(string(id)), store.Post.Key(string(id)))
		if err != nil {
			return err
		}
		a, err := store.Decode[Application](items[0])
		if err != nil {
			return err
		}
		gone = !a.Exists()
		if gone {
			// If it expired, it may still be there, unseen.
			marker, err := store.MarkRemoved(ctx, s.store, d.Now, a.Key, "")
			if err != nil {
				return err
			}
			return store.Apply(ctx, s.store, a.Delete(), items[1].Delete(), marker)
		}
		gone = a.Value.Discarded() && s.overdue(a.Value.Updated)
		if !gone {
			return nil
		}
		d.Write(a.Delete(), items[1].Delete())
		d.Record(deleteAction, string(id), "kept for 30 days after it was closed")
		return d.MarkRemoved(ctx, s.store, a.Key, "")
	})
	return gone && err == nil, err
}
