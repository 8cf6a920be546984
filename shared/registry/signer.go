package registry

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Account is what the registry holds for a key that signs a request.
type Account struct {
	Key         protocol.PublicKey
	Publisher   store.Record[Publisher] // absent while the key is in an application; shared, so don't change it
	Application ApplicationSummary
}

// cachedKey is what a process remembers of a publisher's key. It decides nothing:
// the publisher is read at each request, and the cache only saves decoding it again.
type cachedKey struct {
	owner     Owner
	publisher store.Record[Publisher]
}

func (r *Registry) cachedKey(id protocol.KeyID) *cachedKey {
	stored, _ := r.keyCache.Load(id)
	cached, _ := stored.(*cachedKey)
	return cached
}

// Identify returns a key id's owner, or unknown_key. For a publisher's key that
// this process has seen before, it reads nothing.
func (r *Registry) Identify(ctx context.Context, id protocol.KeyID) (Owner, error) {
	if cached := r.cachedKey(id); cached != nil {
		return cached.owner, nil
	}
	owner, err := r.LoadOwner(ctx, id)
	if err == nil && owner.Value.Publisher == "" && !owner.Value.Applications.Latest().counts() {
		err = unknownKey(id)
	}
	return owner.Value, err
}

// LastSeenApproved reports whether the key could publish when this process last read its publisher. It reads nothing.
func (r *Registry) LastSeenApproved(key protocol.PublicKey) bool {
	cached := r.cachedKey(key.ID())
	return cached != nil && r.MayPublish(cached.publisher.Value, key) == nil
}

// Account reads how an identified key stands now.
func (r *Registry) Account(ctx context.Context, owner Owner) (Account, error) {
	if owner.Publisher == "" {
		return r.AccountFrom(ctx, owner, store.Item{})
	}
	items, err := r.store.Get(ctx, PublisherKey(owner.Publisher))
	if err != nil {
		return Account{}, err
	}
	return r.AccountFrom(ctx, owner, items[0])
}

// AccountFrom is Account for a caller that has read the item of the owner's publisher itself, if there is one.
func (r *Registry) AccountFrom(ctx context.Context, owner Owner, publisher store.Item) (_ Account, err error) {
	id := owner.PublicKey.ID()
	if owner.Publisher != "" {
		cached := r.cachedKey(id)
		if cached == nil || cached.publisher.Version != publisher.Version {
			cached = &cachedKey{owner: Owner{PublicKey: owner.PublicKey, Publisher: owner.Publisher}}
			cached.publisher, err = store.Decode[Publisher](publisher)
			if err != nil {
				return Account{}, err
			}
		}
		if r.Vouches(cached.publisher.Value, owner.PublicKey) {
			r.keyCache.Store(id, cached)
			return Account{Key: owner.PublicKey, Publisher: cached.publisher}, nil
		}
		// No trusted master says that the key is this publisher's, so it may have a new owner.
		r.keyCache.Delete(id)
		current, err := r.LoadOwner(ctx, id)
		if err != nil {
			return Account{}, err
		}
		if current.Value.PublicKey != owner.PublicKey {
			return Account{}, unknownKey(id)
		}
		if current.Value.Publisher != owner.Publisher {
			return r.Account(ctx, current.Value)
		}
		owner = current.Value
	}
	if latest := owner.Applications.Latest(); latest.counts() {
		return Account{Key: owner.PublicKey, Application: latest}, nil
	}
	return Account{}, unknownKey(id)
}

// CheckAccount returns nil if the account may publish now, and otherwise the refusal.
func (r *Registry) CheckAccount(a Account) error {
	switch a.Application.Status {
	case protocol.Pending:
		return protocol.Refuse(protocol.CodePublisherPending, "application %s waits for an approver", a.Application.ID)
	case protocol.Denied:
		return refusal(protocol.CodeApplicationDenied, "the application was denied", a.Application.Reason)
	default:
		return r.MayPublish(a.Publisher.Value, a.Key)
	}
}
