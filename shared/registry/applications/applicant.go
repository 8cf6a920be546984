package applications

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Applicant is what the master stores for one Discord user.
type Applicant struct {
	Applications registry.ApplicationSummaries `json:"applications,omitempty"`
	Publishers   []protocol.PublisherID        `json:"publishers,omitempty"` // that they own
	Alerts       bool                          `json:"alerts,omitempty"`     // tell them of servers that stay unreachable
	Block        *Block                        `json:"block,omitempty"`
}

// unused reports whether there is no more reason to keep the user's id.
func (a Applicant) unused() bool {
	return len(a.Applications) == 0 && len(a.Publishers) == 0 && a.Block == nil
}

// Applicant returns a Discord user's record, which may be empty.
func (s *Applications) Applicant(ctx context.Context, discordID string) (Applicant, error) {
	record, err := s.loadApplicant(ctx, discordID)
	return record.Value, err
}

func (s *Applications) loadApplicant(ctx context.Context, discordID string) (store.Record[Applicant], error) {
	if discordID == "" {
		return store.Record[Applicant]{}, nil
	}
	return store.Load[Applicant](ctx, s.store, store.Applicant.Key(discordID))
}

// saveApplicant stores a user's record, or deletes one that is unused.
func saveApplicant(record store.Record[Applicant]) store.Write {
	if record.Value.unused() {
		return record.Delete()
	}
	return record.Put()
}

func checkDiscordID(id string) error {
	if !protocol.IsDiscordID(id) {
		return protocol.BadField("discord_id", "must be a Discord user's id, which is all digits")
	}
	return nil
}

// Block keeps a Discord user from applying.
type Block struct {
	DiscordID string `json:"discord_id"`
	Reason    string `json:"reason,omitempty"`
	Since     int64  `json:"since"`
}

// Block keeps a Discord user from applying. What they have already, it leaves alone.
func (s *Applications) Block(ctx context.Context, actor audit.Actor, discordID, reason string) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	return s.editApplicant(ctx, actor, discordID, func(d *audit.Decision, a *Applicant) audit.Outcome {
		outcome := audit.Outcome{Summary: fmt.Sprintf("user %s is blocked already", discordID)}
		if a.Block == nil || reason != "" && reason != a.Block.Reason {
			a.Block = &Block{DiscordID: discordID, Reason: reason, Since: d.Now.Unix()}
			d.Record("block", "user "+discordID, reason)
			outcome = audit.Outcome{Changed: true, Summary: fmt.Sprintf("blocked user %s from applying", discordID)}
		}
		if latest := a.Applications.Latest(); latest.Status == protocol.Pending {
			outcome.Warning = fmt.Sprintf("their application %s is still pending", latest.ID)
		} else if len(a.Publishers) > 0 {
			outcome.Warning = fmt.Sprintf("a block only stops new applications, "+
				"so it doesn't suspend their publisher %s",
				a.Publishers[len(a.Publishers)-1])
		}
		return outcome
	})
}

// Unblock lets a Discord user apply again.
func (s *Applications) Unblock(ctx context.Context, actor audit.Actor, discordID string) (audit.Outcome, error) {
	return s.editApplicant(ctx, actor, discordID, func(d *audit.Decision, a *Applicant) audit.Outcome {
		if a.Block == nil {
			return audit.Outcome{Summary: fmt.Sprintf("user %s is not blocked", discordID)}
		}
		a.Block = nil
		d.Record("unblock", "user "+discordID, "")
		return audit.Outcome{Changed: true, Summary: fmt.Sprintf("user %s may apply again", discordID)}
	})
}

func (s *Applications) editApplicant(ctx context.Context, actor audit.Actor, discordID string,
	change func(*audit.Decision, *Applicant) audit.Outcome,
) (audit.Outcome, error) {
	if err := checkDiscordID(discordID); err != nil {
		return audit.Outcome{}, err
	}
	var outcome audit.Outcome
	err := s.registry.Decide(ctx, actor, func(d *audit.Decision) error {
		record, err := s.loadApplicant(ctx, discordID)
		if err != nil {
			return err
		}
		wasBlocked := record.Value.Block != nil
		outcome = change(d, &record.Value)
		d.Write(saveApplicant(record))
		if wasBlocked && record.Value.Block == nil {
			return d.MarkRemoved(ctx, s.store, record.Key, blockPart)
		}
		return nil
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	return outcome, nil
}

// Blocks returns every block, in order of the user's id.
func (s *Applications) Blocks(ctx context.Context) (blocks []Block, err error) {
	records, err := store.LoadContaining[Applicant](ctx, s.store, store.Applicant, `"block"`)
	for _, record := range records {
		if block := record.Value.Block; block != nil {
			blocks = append(blocks, *block)
		}
	}
	return blocks, err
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
