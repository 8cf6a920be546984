package registry

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Contact is how to reach a person. Only admins and approvers see it.
type Contact struct {
	DiscordID   string `json:"discord_id,omitempty"`
	DiscordName string `json:"discord_name,omitempty"`
	// The rest come only from an import, of applications once made by e-mail.
	Email         string `json:"email,omitempty"`
	EmailVerified bool   `json:"email_verified,omitempty"`
	TokenHash     string `json:"token_hash,omitempty"`
}

// ContactKey returns where a publisher's contact is stored.
func ContactKey(id protocol.PublisherID) store.Key { return store.Contact.Key(string(id)) }

// Contact returns a publisher's contact, which may be empty.
func (r *Registry) Contact(ctx context.Context, id protocol.PublisherID) (Contact, error) {
	record, err := store.LoadOrAbsent[Contact](ctx, r.store, ContactKey(id))
	return record.Value, err
}

// Contacts returns the contacts of the given publishers, in order, in one round trip.
func (r *Registry) Contacts(ctx context.Context, ids []protocol.PublisherID) ([]Contact, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = ContactKey(id)
	}
	items, err := r.store.Get(ctx, keys...)
	contacts := make([]Contact, len(items))
	for i, it := range items {
		record, err := store.DecodeOrAbsent[Contact](ctx, it)
		if err != nil {
			return nil, err
		}
		contacts[i] = record.Value
	}
	return contacts, err
}
