package applications

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// The parts of an item that can be removed while the item stays.
const (
	contactPart = "contact" // of an application, with its note
	blockPart   = "block"   // of an applicant
)

// WithoutRemoved returns a file's application without what has been erased since, and whether any of it is kept.
func (a Application) WithoutRemoved(removed store.Removals) (_ Application, kept bool) {
	key := store.Application.Key(string(a.ID))
	if removed.Has(key, contactPart) || removed.Has(registry.ContactKey(a.Publisher), "") {
		a.Contact, a.Note = registry.Contact{}, ""
	}
	return a, !removed.Has(key, "")
}

// WithoutRemoved returns a file's record of a Discord user without what has been erased or lifted since.
func (a Applicant) WithoutRemoved(discordID string, removed store.Removals) Applicant {
	if removed.Has(store.Applicant.Key(discordID), blockPart) {
		a.Block = nil
	}
	a.Publishers = slices.DeleteFunc(slices.Clone(a.Publishers),
		func(id protocol.PublisherID) bool { return removed.Has(registry.ContactKey(id), "") })
	a.Applications = slices.DeleteFunc(slices.Clone(a.Applications), func(summary registry.ApplicationSummary) bool {
		key := store.Application.Key(string(summary.ID))
		return removed.Has(key, "") || removed.Has(key, contactPart)
	})
	a.Alerts = a.Alerts && len(a.Publishers) > 0
	return a
}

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
			heldStands := record.Exists() && (record.Value.Status != protocol.Pending || a.Status == protocol.Pending)
			if heldStands {
				a = record.Value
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
			// Its copies of the summary are lost or old if this import has mended a damaged item.
			if heldStands && slices.Contains(owner.Value.Applications, a.ApplicationSummary) &&
				(a.Contact.DiscordID == "" || slices.Contains(applicant.Value.Applications, a.ApplicationSummary)) {
				return nil, err
			}
			if record.Damaged != "" {
				a = a.decidedAs(owner.Value)
			}
			merged.Changed, record.Value, owner.Value.PublicKey = true, a, a.PublicKey
			linked := linkedRecords{application: record, owner: owner, applicant: applicant}
			return linked.writes(), err
		})
	return merged, err
}

// decidedAs returns a file's pending application with the decision that its key's record has kept, if any.
func (a Application) decidedAs(owner registry.Owner) Application {
	i := slices.IndexFunc(owner.Applications, func(summary registry.ApplicationSummary) bool { return summary.ID == a.ID })
	if i >= 0 && a.Status == protocol.Pending {
		a.ApplicationSummary = owner.Applications[i]
		if a.Status == protocol.Approved {
			a.Publisher = owner.Publisher
		}
	}
	return a
}

// ImportApplicant adds a Discord user's record. To one that is here it adds
// only a block and publishers: Import keeps its summaries.
func (s *Applications) ImportApplicant(ctx context.Context, discordID string, in Applicant) (changed bool, err error) {
	err = store.Update(ctx, s.store, store.Applicant.Key(discordID),
		func(record store.Record[Applicant]) ([]store.Write, error) {
			held := &record.Value
			changed = !record.Exists() && !in.unused()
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
