package registry

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Identity says which master a registry belongs to.
type Identity struct {
	PublicKey protocol.PublicKey `json:"public_key"`
}

var identityKey = store.Identity.Key("master")

// OwnedBy returns the key of the master that s belongs to, or the zero key.
func OwnedBy(ctx context.Context, s store.Store) (protocol.PublicKey, error) {
	identity, err := store.Load[Identity](ctx, s, identityKey)
	return identity.Value.PublicKey, err
}

// Bind makes a new registry the given master's, and refuses another's: under
// a different key, all its approvals would count for nothing.
func Bind(ctx context.Context, s store.Store, key protocol.PublicKey) error {
	return store.Update(ctx, s, identityKey, func(r store.Record[Identity]) ([]store.Write, error) {
		switch {
		case !r.Exists():
			r.Value.PublicKey = key
			return []store.Write{r.Put()}, nil
		case r.Value.PublicKey != key:
			return nil, &config.Error{Setting: config.Key, Problem: fmt.Sprintf(
				"is key id %s, but the database belongs to %s: use that key, or another MASTER_DB", key.ID(),
				r.Value.PublicKey.ID())}
		}
		return nil, nil
	})
}
