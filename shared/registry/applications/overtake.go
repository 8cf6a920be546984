package applications

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// CloseOvertaken closes the pending applications for keys that a peer's records
// have given to a publisher. Call it with what each Registry.Merge returns.
func (s *Applications) CloseOvertaken(ctx context.Context, peer protocol.KeyID, merged []registry.Merged) error {
	for _, m := range merged {
		for _, id := range m.Overtaken {
			_, err := s.closeApplication(ctx, registry.PeerActor(peer), id,
				func(d *audit.Decision, linked *linkedRecords) error {
					return s.overtake(ctx, d, linked, m.Publisher)
				})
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
