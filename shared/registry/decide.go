package registry

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Verdict is a decided application, and what to tell whoever decided it.
type Verdict struct {
	audit.Outcome
	Application Application
}

// QuotaFor returns the quota that approving a grants, unless another is named.
func (r *Registry) QuotaFor(a Application) int { return max(r.settings.DefaultQuota, a.Servers) }

// Approve makes a publisher of a pending application. A quota of 0 is QuotaFor's.
func (r *Registry) Approve(ctx context.Context, actor audit.Actor, id protocol.ApplicationID, quota int) (Verdict, error) {
	if quota != 0 {
		if err := checkQuota(quota); err != nil {
			return Verdict{}, err
		}
	}
	publisherID := protocol.NewPublisherID()
	a, err := r.closeApplication(ctx, actor, id, func(d *audit.Decision, f *dossier) (err error) {
		a := &f.application.Value
		if f.owner, err = r.freeKey(ctx, d, a.PublicKey, ""); err != nil {
			return err
		}
		if quota == 0 {
			quota = r.QuotaFor(*a)
		}
		publisher := store.Absent[Publisher](PublisherKey(publisherID))
		publisher.Value = Publisher{ID: publisherID, Name: a.Name, Origin: r.self, Since: d.Now.Unix(), Created: d.Now.Unix()}
		e := r.newEdit(d, &publisher.Value)
		e.p.Words = e.say(nil, Word{Status: protocol.Approved, Quota: quota})
		if err := r.giveKey(ctx, e, &f.owner.Value); err != nil {
			return err
		}

		a.Status, a.Publisher = protocol.Approved, publisherID
		f.applicant.Value.Publishers = append(f.applicant.Value.Publishers, publisherID)
		if a.Contact != (Contact{}) {
			contact := store.Absent[Contact](store.Contact.Key(string(publisherID)))
			contact.Value = a.Contact
			d.Write(contact.Put())
		}
		d.Record("approve", string(id), fmt.Sprintf("publisher %s, quota %d", publisherID, quota))
		return r.savePublisher(ctx, d, publisher, 0)
	})
	if err != nil {
		return Verdict{}, err
	}
	return Verdict{audit.Outcome{Changed: true, Summary: fmt.Sprintf("approved %s: publisher %s, quota %d", id, publisherID, quota), Warning: r.quotaWarning(quota)}, a}, nil
}

// Deny refuses a pending application.
func (r *Registry) Deny(ctx context.Context, actor audit.Actor, id protocol.ApplicationID, reason string) (Verdict, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return Verdict{}, err
	}
	a, err := r.closeApplication(ctx, actor, id, func(d *audit.Decision, f *dossier) error {
		f.application.Value.Status, f.application.Value.Reason = protocol.Denied, reason
		d.Record("deny", string(id), reason)
		return nil
	})
	if err != nil {
		return Verdict{}, err
	}
	return Verdict{audit.Outcome{Changed: true, Summary: fmt.Sprintf("denied %s", id)}, a}, nil
}

// closeApplication lets decide give a pending application its last status.
func (r *Registry) closeApplication(ctx context.Context, actor audit.Actor, id protocol.ApplicationID,
	decide func(*audit.Decision, *dossier) error,
) (Application, error) {
	var f dossier
	err := r.decide(ctx, actor, func(d *audit.Decision) (err error) {
		if f, err = r.loadDossier(ctx, id); err != nil {
			return err
		}
		if a := f.application.Value; a.Status != protocol.Pending {
			return protocol.Refuse(protocol.CodeConflict, "%s was %s already, by %s", id, a.Status, a.DecidedBy)
		}
		if err := decide(d, &f); err != nil {
			return r.unlessOvertaken(ctx, f, err)
		}
		r.conclude(d, &f)
		return nil
	})
	return f.application.Value, err
}

// unlessOvertaken turns a refusal into a conflict if the application has
// changed since it was read: a rival's approval is what took its key.
func (r *Registry) unlessOvertaken(ctx context.Context, f dossier, refusal error) error {
	if current, err := r.store.Get(ctx, f.application.Key); err == nil && current[0].Version != f.application.Version {
		return store.ErrConflict
	}
	return refusal
}

// conclude saves an application that has its last status, and tells those concerned.
func (r *Registry) conclude(d *audit.Decision, f *dossier) {
	a := &f.application.Value
	a.DecidedBy = d.Actor().String()
	f.save(d)
	r.notify(d, outbox.Notice{Event: outbox.Closed, Application: a.ID})
	if a.Contact.DiscordID != "" && a.Status != protocol.Withdrawn {
		r.notify(d, outbox.Notice{Event: outbox.Decided, Application: a.ID})
	}
}
