package registry

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// People who act on what is their own are not named, because an audit entry
// outlives their contact.
var (
	// ByApplicant is the actor of an applicant in Discord.
	ByApplicant = audit.Actor{Door: audit.Discord, Name: "the applicant"}
	byOwner     = audit.Actor{Door: audit.Discord, Name: "the publisher's owner"}
)

// Withdraw takes back a Discord user's own pending application.
func (r *Registry) Withdraw(ctx context.Context, discordID string, id protocol.ApplicationID) error {
	// Checked first, so that a stranger doesn't learn how it was decided. An application never changes hands.
	a, err := r.Application(ctx, id)
	if err != nil {
		return err
	}
	if discordID == "" || a.Contact.DiscordID != discordID {
		return protocol.Refuse(protocol.CodeNotFound, "this Discord user has no application %s", id)
	}
	if a.Status != protocol.Pending {
		return protocol.Refuse(protocol.CodeConflict, "%s was %s already", id, a.Status)
	}
	_, err = r.closeApplication(ctx, ByApplicant, id, func(d *audit.Decision, f *dossier) error {
		f.application.Value.Status = protocol.Withdrawn
		d.Record("withdraw", string(id), "")
		return nil
	})
	return err
}

// Owned returns the publishers that a Discord user owns, oldest first.
func (r *Registry) Owned(ctx context.Context, discordID string) ([]Publisher, error) {
	applicant, err := r.Applicant(ctx, discordID)
	if err != nil {
		return nil, err
	}
	owned := make([]Publisher, len(applicant.Publishers))
	for i, id := range applicant.Publishers {
		if owned[i], err = r.Publisher(ctx, id); err != nil {
			return nil, err
		}
	}
	return owned, nil
}

func (r *Registry) checkOwns(ctx context.Context, discordID string, id protocol.PublisherID) error {
	applicant, err := r.Applicant(ctx, discordID)
	if err == nil && !slices.Contains(applicant.Publishers, id) {
		err = protocol.Refuse(protocol.CodeNotFound, "this Discord user does not own that publisher")
	}
	return err
}

// AddOwnKey gives a Discord user's publisher another key. The proof is always
// needed: no approver looks at this key, and it might be someone else's.
func (r *Registry) AddOwnKey(ctx context.Context, discordID string, id protocol.PublisherID, key protocol.PublicKey, proof Proof) (audit.Outcome, error) {
	if err := r.checkOwns(ctx, discordID, id); err != nil {
		return audit.Outcome{}, err
	}
	if key.Weak() {
		return audit.Outcome{}, errWeakKey
	}
	if err := r.CheckProof(ctx, discordID, key, proof); err != nil {
		return audit.Outcome{}, err
	}
	return r.AddKey(ctx, byOwner, id, key)
}

// RevokeOwnKey revokes a key of a Discord user's publisher, for good.
func (r *Registry) RevokeOwnKey(ctx context.Context, discordID string, id protocol.KeyID) (audit.Outcome, error) {
	owner, err := r.KeyHolder(ctx, id)
	if err != nil {
		return audit.Outcome{}, err
	}
	if err := r.checkOwns(ctx, discordID, owner.Publisher); err != nil {
		return audit.Outcome{}, err
	}
	return r.RevokeKey(ctx, byOwner, id, "its owner revoked it")
}
