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

// MaxKeys bounds a publisher's keys, revoked ones too, and so the size of the
// item that every heartbeat reads.
const MaxKeys = 64

// void reports whether no trusted master speaks of k.
func (r *Registry) void(k Key) bool {
	return !slices.ContainsFunc(k.Words, func(w Word) bool { return r.Trusts(w.Source) })
}

// fits reports whether p has a place for k. A void key gives up its place to
// one that counts, or a peer could fill a publisher for good before it is dropped.
func (r *Registry) fits(p Publisher, k Key) bool {
	return len(p.Keys) < MaxKeys || p.Key(k.PublicKey) != nil || !r.void(k) && slices.ContainsFunc(p.Keys, r.void)
}

// makeRoom drops a void key, if a key that fits needs its place.
func (r *Registry) makeRoom(p *Publisher, key protocol.PublicKey) {
	if len(p.Keys) >= MaxKeys && p.Key(key) == nil {
		if i := slices.IndexFunc(p.Keys, r.void); i >= 0 {
			p.Keys = slices.Delete(p.Keys, i, i+1)
		}
	}
}

// AddKey gives a publisher another key, on the word of an admin or its owner.
func (r *Registry) AddKey(ctx context.Context, actor audit.Actor, id protocol.PublisherID, key protocol.PublicKey) (audit.Outcome, error) {
	return r.editPublisher(ctx, actor, id, func(e *edit) error {
		if r.Standing(*e.p).Status == protocol.Revoked {
			return revokedForGood(id)
		}
		return r.addKey(ctx, e, key)
	})
}

// AddKeyBy gives a publisher another key, on the word of one that it has. That
// one must still be good at the commit, or a thief could outlive a revocation.
func (r *Registry) AddKeyBy(ctx context.Context, signer protocol.PublicKey, id protocol.PublisherID, key protocol.PublicKey) error {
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
	owner, err := r.unusedKey(ctx, e.Decision, key, e.p.ID)
	if err != nil {
		return err
	}
	switch {
	case len(r.ActiveKeys(*e.p)) >= protocol.MaxActiveKeys:
		return protocol.Refuse(protocol.CodeTooManyKeys, "a publisher may have %d active keys: revoke one first", protocol.MaxActiveKeys)
	case !r.fits(*e.p, Key{key, []Word{{Source: r.self}}}):
		return protocol.Refuse(protocol.CodeTooManyKeys, "a publisher may have had %d keys in all: apply again as a new one", MaxKeys)
	}
	r.makeRoom(e.p, key)
	if err := r.giveKey(ctx, e, &owner.Value); err != nil {
		return err
	}
	e.Write(owner.Put())
	e.done("add key", "key "+string(key.ID()), fmt.Sprintf("added key %s to %s", key.ID(), e.p.ID))
	return nil
}

// giveKey makes a free key the publisher's, on our word.
func (r *Registry) giveKey(ctx context.Context, e *edit, owner *Owner) error {
	e.vouch(owner.PublicKey, Word{Status: protocol.Active})
	if owner.Publisher != "" {
		last, err := store.Load[Publisher](ctx, r.store, PublisherKey(owner.Publisher))
		if err != nil {
			return err
		}
		e.p.inherit(owner.PublicKey, last.Value)
	}
	owner.Publisher = e.p.ID
	return nil
}

// inherit brings a key's revocations along from its last holder. They are void
// now, or the key would not be free, but count once their master is trusted again.
func (p *Publisher) inherit(key protocol.PublicKey, last Publisher) {
	if was, k := last.Key(key), p.Key(key); was != nil {
		for _, w := range was.Words {
			if w.Status == protocol.Revoked {
				k.Words = withWord(k.Words, w)
			}
		}
	}
}

// vouch gives our word on a key, adding it to the publisher if it is new.
func (e *edit) vouch(key protocol.PublicKey, w Word) {
	if e.p.Key(key) == nil {
		e.p.Keys = append(e.p.Keys, Key{PublicKey: key})
	}
	k := e.p.Key(key)
	k.Words = e.say(k.Words, w)
}

// KeyHolder returns the owner of a publisher's key, or not_found.
func (r *Registry) KeyHolder(ctx context.Context, id protocol.KeyID) (Owner, error) {
	if id.Valid() {
		if owner, err := r.loadOwner(ctx, id); err != nil || owner.Value.Publisher != "" {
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
		e.vouch(owner.PublicKey, Word{Status: protocol.Revoked, Reason: reason})
		r.notify(e.Decision, outbox.Notice{Event: outbox.KeyRevoked, Publisher: e.p.ID, Key: id, Reason: reason})
		e.done("revoke key", audit.WithReason("key "+string(id), reason), fmt.Sprintf("revoked key %s of %s", id, e.p.ID))
		return nil
	})
}
