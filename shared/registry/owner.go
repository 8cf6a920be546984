package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Owner says whose a key is. It holds enough of the key's applications that a
// publish never reads one.
type Owner struct {
	PublicKey    protocol.PublicKey   `json:"public_key"`
	Publisher    protocol.PublisherID `json:"publisher,omitempty"`
	Applications ApplicationSummaries `json:"applications,omitempty"`
}

// OwnerKey returns where a key's owner is stored.
func OwnerKey(id protocol.KeyID) store.Key { return store.KeyOwner.Key(string(id)) }

// LoadOwner reads the record of a key's owner, which may be absent.
func (r *Registry) LoadOwner(ctx context.Context, id protocol.KeyID) (store.Record[Owner], error) {
	return store.Load[Owner](ctx, r.store, OwnerKey(id))
}

// freeKey returns the owner record for key, or key_exists if a publisher holds the key.
func (r *Registry) freeKey(ctx context.Context, d *audit.Decision, key protocol.PublicKey,
	taker protocol.PublisherID,
) (store.Record[Owner], error) {
	owner, err := r.LoadOwner(ctx, key.ID())
	if err != nil {
		return owner, err
	}
	taken := owner.Exists() && owner.Value.PublicKey != key // another key with this id
	if !taken && owner.Value.Publisher != "" {
		holder, err := store.Load[Publisher](ctx, r.store, PublisherKey(owner.Value.Publisher))
		if err != nil {
			return owner, err
		}
		// A key that only an untrusted master vouches for is free.
		taken = r.Vouches(holder.Value, key)
		if owner.Value.Publisher != taker {
			d.Write(holder.Check())
		}
	}
	if taken {
		return owner, keyExists(key, "is, or was, a publisher's: make a new one")
	}
	owner.Value.PublicKey = key
	return owner, nil
}

func keyExists(key protocol.PublicKey, why string) error {
	return &protocol.Error{Code: protocol.CodeKeyExists, Field: "public_key", Message: fmt.Sprintf("key %s %s", key.ID(), why)}
}

// UnusedKey returns the owner record for a key that no publisher holds and no
// pending application names, or key_exists. d then commits only if no publisher has taken the key.
// taker is the publisher that d itself writes, if any.
func (r *Registry) UnusedKey(ctx context.Context, d *audit.Decision, key protocol.PublicKey,
	taker protocol.PublisherID,
) (store.Record[Owner], error) {
	owner, err := r.freeKey(ctx, d, key, taker)
	if err == nil && owner.Value.Applications.Latest().Status == protocol.Pending {
		err = keyExists(key, "has an application pending")
	}
	return owner, err
}

// ApplicationSummary is the part of an application that is also stored with its key and its applicant.
type ApplicationSummary struct {
	ID      protocol.ApplicationID `json:"id"`
	Status  protocol.Status        `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Created int64                  `json:"created"`
}

// counts reports whether the application makes its key known to the master.
func (summary ApplicationSummary) counts() bool {
	return summary.Status == protocol.Pending || summary.Status == protocol.Denied
}

// Discarded reports whether the application ended without an approval, and so will be deleted.
func (summary ApplicationSummary) Discarded() bool {
	return summary.Status == protocol.Denied || summary.Status == protocol.Withdrawn
}

// ApplicationSummaries are applications, oldest first.
type ApplicationSummaries []ApplicationSummary

// Latest returns the newest application, or the zero ApplicationSummary.
func (list ApplicationSummaries) Latest() ApplicationSummary {
	if len(list) == 0 {
		return ApplicationSummary{}
	}
	return list[len(list)-1]
}

// With returns the list with summary added, or in place of its older state.
func (list ApplicationSummaries) With(summary ApplicationSummary) ApplicationSummaries {
	if i := slices.IndexFunc(list, func(old ApplicationSummary) bool { return old.ID == summary.ID }); i >= 0 {
		return slices.Replace(slices.Clone(list), i, i+1, summary)
	}
	list = append(slices.Clone(list), summary)
	slices.SortStableFunc(list, func(a, b ApplicationSummary) int { return cmp.Compare(a.Created, b.Created) })
	return list
}

// Without returns the list less one application.
func (list ApplicationSummaries) Without(id protocol.ApplicationID) ApplicationSummaries {
	return slices.DeleteFunc(slices.Clone(list), func(summary ApplicationSummary) bool { return summary.ID == id })
}
