package registry

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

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
