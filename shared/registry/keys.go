package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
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
		return owner, keyExists(key, "already belongs to a publisher, or once did: make a new one")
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

// MaxKeys bounds a publisher's keys, revoked ones too, and so the size of the
// item that every heartbeat reads.
const MaxKeys = 64

// untrusted reports whether no trusted master has a word on k.
func (r *Registry) untrusted(k Key) bool {
	return !slices.ContainsFunc(k.Words, func(w Word) bool { return r.Trusts(w.Source) })
}

// hasRoomFor reports whether p has a place for k. An untrusted key gives up its
// place to a trusted one, or a former peer's keys could fill a publisher for good.
func (r *Registry) hasRoomFor(p Publisher, k Key) bool {
	return len(p.Keys) < MaxKeys || p.Key(k.PublicKey) != nil || !r.untrusted(k) && slices.ContainsFunc(p.Keys, r.untrusted)
}

// makeRoom drops an untrusted key, if the given key needs its place.
func (r *Registry) makeRoom(p *Publisher, key protocol.PublicKey) {
	if len(p.Keys) >= MaxKeys && p.Key(key) == nil {
		if i := slices.IndexFunc(p.Keys, r.untrusted); i >= 0 {
			p.Keys = slices.Delete(p.Keys, i, i+1)
		}
	}
}

// AddKey gives a publisher another key, at the request of an admin or its owner.
func (r *Registry) AddKey(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	key protocol.PublicKey,
) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		if r.Standing(*e.p).Status == protocol.Revoked {
			return revokedForGood(id)
		}
		return r.addKey(ctx, e, key)
	})
}

// AddKeyBy gives a publisher another key, at the request of one that it has. That
// one must still be good at the commit, or a thief could outlive a revocation.
func (r *Registry) AddKeyBy(ctx context.Context, signer protocol.PublicKey,
	id protocol.PublisherID, key protocol.PublicKey,
) error {
	actor := audit.Actor{Via: audit.API, Name: "key " + string(signer.ID())}
	_, err := r.editPublisher(ctx, actor, id, func(e *edit) error {
		if err := r.MayPublish(*e.p, signer); err != nil {
			return err
		}
		return r.addKey(ctx, e, key)
	})
	return err
}

func (r *Registry) addKey(ctx context.Context, e *edit, key protocol.PublicKey) error {
	owner, err := r.UnusedKey(ctx, e.Decision, key, e.p.ID)
	if err != nil {
		return err
	}
	switch {
	case len(r.ActiveKeys(*e.p)) >= protocol.MaxActiveKeys:
		return protocol.Refuse(protocol.CodeTooManyKeys, "a publisher may have %d active keys: revoke one first",
			protocol.MaxActiveKeys)
	case !r.hasRoomFor(*e.p, Key{PublicKey: key, Words: []Word{{Source: r.self}}}):
		return protocol.Refuse(protocol.CodeTooManyKeys,
			"a publisher may have %d keys in all, counting revoked ones: apply again as a new publisher", MaxKeys)
	}
	r.makeRoom(e.p, key)
	if err := r.assignKey(ctx, e, &owner.Value); err != nil {
		return err
	}
	e.Write(owner.Put())
	e.recordChange("add key", "key "+string(key.ID()), fmt.Sprintf("added key %s to %s", key.ID(), e.p.ID))
	return nil
}

// assignKey makes a free key the publisher's, on our word.
func (r *Registry) assignKey(ctx context.Context, e *edit, owner *Owner) error {
	e.setKeyWord(owner.PublicKey, Word{Status: protocol.Active})
	if owner.Publisher != "" {
		last, err := store.Load[Publisher](ctx, r.store, PublisherKey(owner.Publisher))
		if err != nil {
			return err
		}
		e.p.inheritRevocations(owner.PublicKey, last.Value)
	}
	owner.Publisher = e.p.ID
	return nil
}

// inheritRevocations copies a key's revocations from its last holder. They don't count
// now, or the key would not be free, but count once their master is trusted again.
func (p *Publisher) inheritRevocations(key protocol.PublicKey, last Publisher) {
	if was, k := last.Key(key), p.Key(key); was != nil {
		for _, w := range was.Words {
			if w.Status == protocol.Revoked {
				k.Words = withWord(k.Words, w)
			}
		}
	}
}

// setKeyWord sets our word on a key, adding it to the publisher if it is new.
func (e *edit) setKeyWord(key protocol.PublicKey, w Word) {
	if e.p.Key(key) == nil {
		e.p.Keys = append(e.p.Keys, Key{PublicKey: key})
	}
	k := e.p.Key(key)
	k.Words = e.withOurWord(k.Words, w)
}

// KeyHolder returns the owner of a publisher's key, or not_found.
func (r *Registry) KeyHolder(ctx context.Context, id protocol.KeyID) (Owner, error) {
	if id.Valid() {
		if owner, err := r.LoadOwner(ctx, id); err != nil || owner.Value.Publisher != "" {
			return owner.Value, err
		}
	}
	return Owner{}, protocol.Refuse(protocol.CodeNotFound, "no publisher has the key %q", protocol.Sanitize(string(id), 16))
}

// RevokeKey stops one key from publishing, for good.
func (r *Registry) RevokeKey(ctx context.Context, actor audit.Actor, id protocol.KeyID, reason string) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	owner, err := r.KeyHolder(ctx, id)
	if err != nil {
		return audit.Outcome{}, err
	}
	return r.editPublisher(ctx, actor, owner.Publisher, func(e *edit) error {
		if k := e.p.Key(owner.PublicKey); k != nil && WordOf(k.Words, r.self).Status == protocol.Revoked {
			e.outcome.Summary = fmt.Sprintf("key %s is revoked already", id)
			return nil
		}
		if slices.Equal(r.ActiveKeys(*e.p), []protocol.KeyID{id}) {
			e.outcome.Warning = "that was its last active key, so none of its servers can be listed until it has another"
		}
		e.setKeyWord(owner.PublicKey, Word{Status: protocol.Revoked, Reason: reason})
		r.Notify(e.Decision, outbox.Notice{Event: outbox.KeyRevoked, Publisher: e.p.ID, Key: id, Reason: reason})
		e.recordChange("revoke key", audit.WithReason("key "+string(id), reason),
			fmt.Sprintf("revoked key %s of %s", id, e.p.ID))
		return nil
	})
}
