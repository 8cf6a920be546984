package applications

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// AsOwner returns the actor for what a Discord user decides about a publisher, or not_found if they don't own it.
func (s *Applications) AsOwner(ctx context.Context, discordID string, id protocol.PublisherID) (audit.Actor, error) {
	if err := s.checkOwns(ctx, discordID, id); err != nil {
		return audit.Actor{}, err
	}
	return byOwner, nil
}

// People who act on what is their own are not named, because an audit entry
// outlives their contact.
var (
	// ByApplicant is the actor of an applicant in Discord.
	ByApplicant = audit.Actor{Via: audit.Discord, Name: "the applicant"}
	byOwner     = audit.Actor{Via: audit.Discord, Name: "the publisher's owner"}
)

// Owned returns the publishers that a Discord user owns, oldest first.
func (s *Applications) Owned(ctx context.Context, discordID string) ([]registry.Publisher, error) {
	applicant, err := s.Applicant(ctx, discordID)
	if err != nil {
		return nil, err
	}
	var owned []registry.Publisher
	for _, id := range applicant.Publishers {
		p, err := s.registry.Publisher(ctx, id)
		if err == nil {
			owned = append(owned, p)
		}
		if err := store.SkipDamage(ctx, err); err != nil {
			return nil, err
		}
	}
	return owned, nil
}

func (s *Applications) checkOwns(ctx context.Context, discordID string, id protocol.PublisherID) error {
	applicant, err := s.Applicant(ctx, discordID)
	if err == nil && !slices.Contains(applicant.Publishers, id) {
		err = protocol.Refuse(protocol.CodeNotFound, "this Discord user does not own that publisher")
	}
	return err
}

// AddOwnKey gives a Discord user's publisher another key. The proof is always
// needed: no approver looks at this key, and it might be someone else's.
func (s *Applications) AddOwnKey(ctx context.Context, discordID string, id protocol.PublisherID,
	key protocol.PublicKey, proof Proof,
) (audit.Outcome, error) {
	if err := s.checkOwns(ctx, discordID, id); err != nil {
		return audit.Outcome{}, err
	}
	if key.Weak() {
		return audit.Outcome{}, errWeakKey
	}
	if err := s.CheckProof(ctx, discordID, key, proof); err != nil {
		return audit.Outcome{}, err
	}
	return s.registry.AddKey(ctx, byOwner, id, key)
}

// RevokeOwnKey revokes a key of a Discord user's publisher, for good.
func (s *Applications) RevokeOwnKey(ctx context.Context, discordID string, id protocol.KeyID) (audit.Outcome, error) {
	owner, err := s.registry.KeyHolder(ctx, id)
	if err != nil {
		return audit.Outcome{}, err
	}
	if err := s.checkOwns(ctx, discordID, owner.Publisher); err != nil {
		return audit.Outcome{}, err
	}
	return s.registry.RevokeKey(ctx, byOwner, id, "its owner revoked it")
}

// SetAlerts turns a publisher's owner's alerts on or off. It is a preference
// and no decision, so it leaves no audit entry.
func (s *Applications) SetAlerts(ctx context.Context, discordID string, on bool) error {
	if err := checkDiscordID(discordID); err != nil {
		return err
	}
	return store.Update(ctx, s.store, store.Applicant.Key(discordID),
		func(record store.Record[Applicant]) ([]store.Write, error) {
			switch {
			case record.Value.Alerts == on:
				return nil, nil
			case on && len(record.Value.Publishers) == 0:
				return nil, protocol.Refuse(protocol.CodeNotFound, "this Discord user owns no publisher on this master")
			}
			record.Value.Alerts = on
			return []store.Write{record.Put()}, nil
		})
}

// WantsAlerts reports whether a publisher's owner has turned alerts on.
func (s *Applications) WantsAlerts(ctx context.Context, id protocol.PublisherID) (bool, error) {
	contact, err := s.registry.Contact(ctx, id)
	if err != nil {
		return false, err
	}
	owner, err := s.Applicant(ctx, contact.DiscordID)
	return owner.Alerts, err
}
