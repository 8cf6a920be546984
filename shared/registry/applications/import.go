package applications

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// ImportContact gives a publisher a contact if it has none, and makes that Discord user its owner.
func (s *Applications) ImportContact(ctx context.Context, id protocol.PublisherID,
	contact registry.Contact,
) (added bool, err error) {
	if contact == (registry.Contact{}) {
		return false, nil
	}
	err = store.Update(ctx, s.store, registry.ContactKey(id),
		func(record store.Record[registry.Contact]) ([]store.Write, error) {
			added = !record.Exists()
			if !added {
				return nil, nil
			}
			record.Value = contact
			applicant, err := s.loadApplicant(ctx, contact.DiscordID)
			if err != nil || contact.DiscordID == "" || slices.Contains(applicant.Value.Publishers, id) {
				return []store.Write{record.Put()}, err
			}
			applicant.Value.Publishers = append(applicant.Value.Publishers, id)
			return []store.Write{record.Put(), applicant.Put()}, nil
		})
	return added, err
}

// Items returns the items that importing the application reads.
func (a Application) Items() []store.Key {
	items := []store.Key{store.Application.Key(string(a.ID)), registry.OwnerKey(a.PublicKey.ID())}
	if a.Contact.DiscordID != "" {
		items = append(items, store.Applicant.Key(a.Contact.DiscordID))
	}
	return items
}

// Import adds a file's application, or its decision on one that is
// pending here. It tells nobody, and leaves out one whose deletion is overdue.
func (s *Applications) Import(ctx context.Context, a Application) (merged registry.Merged, err error) {
	err = store.Update(ctx, s.store, store.Application.Key(string(a.ID)),
		func(record store.Record[Application]) ([]store.Write, error) {
			merged = registry.Merged{}
			if record.Exists() && (record.Value.Status != protocol.Pending || a.Status == protocol.Pending) {
				return nil, nil
			}
			if !record.Exists() && a.Discarded() && s.overdue(a.Updated) {
				return nil, nil
			}
			owner, err := s.registry.LoadOwner(ctx, a.PublicKey.ID())
			if err != nil {
				return nil, err
			}
			if owner.Exists() && owner.Value.PublicKey != a.PublicKey {
				merged.Refused = []string{"its key has the id of another key"}
				return nil, nil
			}
			applicant, err := s.loadApplicant(ctx, a.Contact.DiscordID)
			merged.Changed, record.Value, owner.Value.PublicKey = true, a, a.PublicKey
			linked := linkedRecords{application: record, owner: owner, applicant: applicant}
			return linked.writes(), err
		})
	return merged, err
}

// ImportApplicant adds a Discord user's record. To one that is here it adds
// only a block and publishers: Import keeps its summaries.
func (s *Applications) ImportApplicant(ctx context.Context, discordID string, in Applicant) (changed bool, err error) {
	err = store.Update(ctx, s.store, store.Applicant.Key(discordID),
		func(record store.Record[Applicant]) ([]store.Write, error) {
			held := &record.Value
			changed = !record.Exists()
			if changed {
				*held = in
			}
			if held.Block == nil && in.Block != nil {
				held.Block, changed = in.Block, true
			}
			for _, id := range in.Publishers {
				if !slices.Contains(held.Publishers, id) {
					held.Publishers, changed = append(held.Publishers, id), true
				}
			}
			if !changed {
				return nil, nil
			}
			return []store.Write{record.Put()}, nil
		})
	return changed, err
}
