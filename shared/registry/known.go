package registry

import (
	"context"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	knownKeysRecheck = time.Second // of the change counter
	knownKeysMaxAge  = time.Minute // since an application moves no counter
)

// knownKeys is every key's owner, as last read. A process reads it only once it meets a flood.
type knownKeys struct {
	mu                sync.Mutex
	owners            map[protocol.KeyID]Owner
	revision          store.Revision
	checkedAt, readAt time.Time
}

// KnownOwner is Identify for a flood of requests: however many key ids they make up, it reads one counter
// a second, and all keys once a minute or after a decision. The owner may be that much out of date.
func (r *Registry) KnownOwner(ctx context.Context, id protocol.KeyID) (Owner, error) {
	if cached := r.cachedKey(id); cached != nil {
		return cached.owner, nil
	}
	r.known.mu.Lock()
	defer r.known.mu.Unlock()
	if err := r.known.refresh(ctx, r.store, r.now()); err != nil {
		return Owner{}, err
	}
	owner, found := r.known.owners[id]
	if !found {
		return Owner{}, unknownKey(id)
	}
	return owner, nil
}

func (k *knownKeys) refresh(ctx context.Context, s store.Store, now time.Time) error {
	if now.Sub(k.checkedAt).Abs() < knownKeysRecheck {
		return nil
	}
	revision, err := store.StandingChanges.Read(ctx, s)
	if err != nil {
		return err
	}
	if revision != k.revision || now.Sub(k.readAt).Abs() >= knownKeysMaxAge {
		records, err := store.LoadAll[Owner](ctx, s, store.Query{Kind: store.KeyOwner})
		if err != nil {
			return err
		}
		k.owners, k.revision, k.readAt = make(map[protocol.KeyID]Owner, len(records)), revision, now
		for _, record := range records {
			k.owners[protocol.KeyID(record.Sort)] = record.Value
		}
	}
	k.checkedAt = now
	return nil
}

// LastQuota returns the quota of a key's publisher as this process last read it, or 0 if it has no
// publisher. Only a process that has never met the key reads the store.
func (r *Registry) LastQuota(ctx context.Context, owner Owner) (int, error) {
	if cached := r.cachedKey(owner.PublicKey.ID()); cached != nil {
		return r.Standing(cached.publisher.Value).Quota, nil
	}
	account, err := r.Account(ctx, owner)
	switch {
	case protocol.CodeOf(err) == protocol.CodeInternal:
		return 0, err
	case !account.Publisher.Exists():
		return 0, nil
	}
	return r.Standing(account.Publisher.Value).Quota, nil
}
