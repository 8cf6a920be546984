package applications

import (
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Result is a decided application, and what to tell whoever decided it.
type Result struct {
	audit.Outcome
	Application Application
}

// QuotaFor returns the quota that approving a grants, unless another is named.
func (s *Applications) QuotaFor(a Application) int { return max(s.settings.DefaultQuota, a.Servers) }

// Approve makes a publisher of a pending application, and warns of what speaks against it. A quota of 0 is QuotaFor's.
func (s *Applications) Approve(ctx context.Context, actor audit.Actor, id protocol.ApplicationID, quota int) (Result, error) {
	a, err := s.Get(ctx, id)
	if err != nil {
		return Result{}, err
	}
	background, err := s.Background(ctx, a)
	if err != nil {
		return Result{}, err
	}
	result, err := s.Enrol(ctx, actor, id, quota)
	if err != nil {
		return Result{}, err
	}
	warnings := s.concerns(a, background)
	if result.Warning != "" {
		warnings = append(warnings, result.Warning)
	}
	result.Warning = strings.Join(warnings, "; ")
	return result, nil
}

// Enrol is Approve without the background, which reads every publisher until upkeep has indexed them.
// It is for made-up publishers.
func (s *Applications) Enrol(ctx context.Context, actor audit.Actor, id protocol.ApplicationID, quota int) (Result, error) {
	if quota != 0 {
		if err := registry.CheckQuota(quota); err != nil {
			return Result{}, err
		}
	}
	publisherID := protocol.NewPublisherID()
	a, err := s.closeApplication(ctx, actor, id, func(d *audit.Decision, linked *linkedRecords) (err error) {
		a := &linked.application.Value
		if quota == 0 {
			quota = s.QuotaFor(*a)
		}
		linked.owner, err = s.registry.Create(ctx, d, publisherID, a.Name, a.PublicKey, quota)
		if err != nil {
			return err
		}
		a.Status, a.Publisher = protocol.Approved, publisherID
		linked.applicant.Value.Publishers = append(linked.applicant.Value.Publishers, publisherID)
		if a.Contact != (registry.Contact{}) {
			contact := store.Absent[registry.Contact](registry.ContactKey(publisherID))
			contact.Value = a.Contact
			d.Write(contact.Put())
		}
		d.Record("approve", string(id), fmt.Sprintf("publisher %s, quota %d", publisherID, quota))
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	s.registry.Announce(ctx)
	summary := fmt.Sprintf("approved %s: publisher %s, quota %d", id, publisherID, quota)
	outcome := audit.Outcome{Changed: true, Summary: summary, Warning: s.registry.QuotaWarning(quota)}
	return Result{Outcome: outcome, Application: a}, nil
}

// CleanDenial tidies and checks the reason for a denial, which unlike others may not be empty.
func CleanDenial(reason string) (string, error) {
	reason, err := audit.CleanReason(reason)
	if err == nil && reason == "" {
		err = protocol.BadField("reason", "is needed, so that the applicant knows what to change")
	}
	return reason, err
}

// Deny refuses a pending application.
func (s *Applications) Deny(ctx context.Context, actor audit.Actor, id protocol.ApplicationID, reason string) (Result, error) {
	reason, err := CleanDenial(reason)
	if err != nil {
		return Result{}, err
	}
	a, err := s.closeApplication(ctx, actor, id, func(d *audit.Decision, linked *linkedRecords) error {
		linked.application.Value.Status, linked.application.Value.Reason = protocol.Denied, reason
		d.Record("deny", string(id), reason)
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Outcome: audit.Outcome{Changed: true, Summary: fmt.Sprintf("denied %s", id)}, Application: a}, nil
}

// closeApplication lets decide give a pending application its last status, and tells those concerned.
func (s *Applications) closeApplication(ctx context.Context, actor audit.Actor, id protocol.ApplicationID,
	decide func(*audit.Decision, *linkedRecords) error,
) (Application, error) {
	var linked linkedRecords
	err := s.registry.Decide(ctx, actor, func(d *audit.Decision) (err error) {
		linked, err = s.loadLinked(ctx, id)
		if err != nil {
			return err
		}
		if a := linked.application.Value; a.Status != protocol.Pending {
			return protocol.Refuse(protocol.CodeConflict, "%s was %s already, by %s", id, a.Status, a.DecidedBy)
		}
		if err := decide(d, &linked); err != nil {
			return s.conflictIfChanged(ctx, linked, err)
		}
		a := &linked.application.Value
		a.DecidedBy = d.Actor().String()
		linked.save(d)
		s.registry.Notify(d, outbox.Notice{Event: outbox.Closed, Application: a.ID})
		if a.Contact.DiscordID != "" && a.Status != protocol.Withdrawn {
			s.registry.Notify(d, outbox.Notice{Event: outbox.Decided, Application: a.ID})
		}
		return nil
	})
	return linked.application.Value, err
}

// conflictIfChanged turns a refusal into a conflict if the application has
// changed since it was read: another approval is what took its key.
func (s *Applications) conflictIfChanged(ctx context.Context, linked linkedRecords, refusal error) error {
	current, err := s.store.Get(ctx, linked.application.Key)
	if err == nil && current[0].Version != linked.application.Version {
		return store.ErrConflict
	}
	return refusal
}

// Withdraw takes back a Discord user's own pending application.
func (s *Applications) Withdraw(ctx context.Context, discordID string, id protocol.ApplicationID) error {
	// Checked first, so that a stranger doesn't learn how it was decided. An application never changes hands.
	a, err := s.Get(ctx, id)
	if err != nil {
		return err
	}
	if discordID == "" || a.Contact.DiscordID != discordID {
		return protocol.Refuse(protocol.CodeNotFound, "this Discord user has no application %s", id)
	}
	if a.Status != protocol.Pending {
		return protocol.Refuse(protocol.CodeConflict, "%s was %s already", id, a.Status)
	}
	_, err = s.closeApplication(ctx, ByApplicant, id, func(d *audit.Decision, linked *linkedRecords) error {
		linked.application.Value.Status = protocol.Withdrawn
		d.Record("withdraw", string(id), "")
		return nil
	})
	return err
}

// CloseOvertaken closes the pending applications for keys that a peer's records
// have given to a publisher. Call it with what each Registry.Merge returns.
func (s *Applications) CloseOvertaken(ctx context.Context, peer protocol.KeyID, merged []registry.Merged) error {
	for _, m := range merged {
		for _, id := range m.Overtaken {
			_, err := s.closeApplication(ctx, registry.PeerActor(peer), id,
				func(d *audit.Decision, linked *linkedRecords) error {
					return s.overtake(ctx, d, linked, m.Publisher)
				})
			err = store.SkipDamage(ctx, err)
			// A conflict is an application that somebody closed meanwhile.
			if code := protocol.CodeOf(err); code != "" && code != protocol.CodeConflict && code != protocol.CodeNotFound {
				return err
			}
		}
	}
	return nil
}

// overtake gives an application the status that follows from its key being p's.
func (s *Applications) overtake(ctx context.Context, d *audit.Decision, linked *linkedRecords, p registry.Publisher) error {
	a := &linked.application.Value
	if s.registry.Standing(p).Status == protocol.Revoked ||
		s.registry.KeyStanding(p, a.PublicKey).Status == protocol.Revoked {
		a.Status, a.Reason = protocol.Denied, "another master has revoked this key or its publisher"
		d.Record("deny", string(a.ID), a.Reason)
		return nil
	}
	a.Status, a.Publisher = protocol.Approved, p.ID
	d.Record("approve", string(a.ID), fmt.Sprintf("its key is publisher %s's", p.ID))
	// Anyone can apply with a public key, so only a proof makes the applicant an owner.
	if !a.Proven || a.Contact == (registry.Contact{}) {
		return nil
	}
	contact, err := store.Load[registry.Contact](ctx, s.store, registry.ContactKey(p.ID))
	if err == nil && !contact.Exists() {
		contact.Value = a.Contact
		linked.applicant.Value.Publishers = append(linked.applicant.Value.Publishers, p.ID)
		d.Write(contact.Put())
	}
	return err
}
