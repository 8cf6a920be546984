package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// maxKeysAtOnce keeps a commit within its limit: a key that changes hands
// takes a write of its owner, and a check of its last holder.
const maxKeysAtOnce = 32

// adoption adds words from outside, a peer's or a file's, to a publisher's keys.
type adoption struct {
	r *Registry
	p *Publisher

	writes  []store.Write
	moved   int
	more    bool     // some keys wait for another commit
	changes []string // for the audit trail
	refused []string
	// foreign holds revocations of keys that another publisher holds here.
	foreign []foreignRevocation
}

type foreignRevocation struct {
	holder protocol.PublisherID
	key    Key
}

// commitFunc reads a publisher, lets change edit it, and commits the result.
type commitFunc func(id protocol.PublisherID, change func(*adoption) error) (*adoption, error)

// adoptKeys adds the keys of a publisher from outside to ours, in as many commits
// as that takes, and returns the last. update runs first in each, and adds all
// but the keys. Of the former keys only the words are taken, not the ownership.
func adoptKeys(ctx context.Context, from Publisher, former []protocol.PublicKey,
	commit commitFunc, update func(*adoption),
) (last *adoption, err error) {
	for last == nil || last.more {
		last, err = commit(from.ID, func(a *adoption) error {
			update(a)
			for _, k := range from.Keys {
				if slices.Contains(former, k.PublicKey) && len(a.p.Keys) < MaxKeys {
					a.addWords(k)
				} else if err := a.adopt(ctx, k); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, s := range last.foreign {
		if _, err := commit(s.holder, func(a *adoption) error { a.addWords(s.key); return nil }); err != nil {
			return nil, err
		}
	}
	return last, nil
}

// adopt takes the words on one key, and makes the key the publisher's unless
// another holds it. Give the publisher its own words first.
func (a *adoption) adopt(ctx context.Context, k Key) error {
	id := k.PublicKey.ID()
	if !a.r.hasRoomFor(*a.p, k) {
		a.refused = append(a.refused, fmt.Sprintf("key %s is over the limit of %d keys for a publisher", id, MaxKeys))
		return nil
	}
	owner, err := a.r.LoadOwner(ctx, id)
	if err != nil {
		return err
	}
	if owner.Exists() && owner.Value.PublicKey != k.PublicKey {
		a.refused = append(a.refused, fmt.Sprintf("key %s has the id of another key", id))
		return nil
	}
	if owner.Value.Publisher == a.p.ID {
		a.r.makeRoom(a.p, k.PublicKey)
		a.addWords(k)
		return nil
	}
	var holder store.Record[Publisher]
	if owner.Value.Publisher != "" {
		holder, err = store.Load[Publisher](ctx, a.r.store, PublisherKey(owner.Value.Publisher))
		if err != nil {
			return err
		}
	}
	if a.r.Vouches(holder.Value, k.PublicKey) {
		a.refuseHeldKey(k, holder.Value.ID)
		return nil
	}
	if a.moved == maxKeysAtOnce {
		a.more = true
		return nil
	}
	a.r.makeRoom(a.p, k.PublicKey)
	a.addWords(k)
	if holder.Exists() {
		// With nobody trusted behind either claim, the first keeps the key.
		if !a.r.Vouches(*a.p, k.PublicKey) {
			return nil
		}
		if !slices.ContainsFunc(a.writes, func(w store.Write) bool { return w.Key == holder.Key }) {
			a.writes = append(a.writes, holder.Check())
		}
		a.p.inheritRevocations(k.PublicKey, holder.Value)
		a.changes = append(a.changes, fmt.Sprintf("key %s was %s's", id, holder.Value.ID))
	}
	owner.Value.PublicKey, owner.Value.Publisher = k.PublicKey, a.p.ID
	a.writes, a.moved = append(a.writes, owner.Put()), a.moved+1
	return nil
}

// refuseHeldKey refuses a key that another publisher holds. Its revocation still
// counts, since a leaked key is leaked whoever's it is.
func (a *adoption) refuseHeldKey(k Key, holder protocol.PublisherID) {
	a.refused = append(a.refused, fmt.Sprintf("key %s belongs to publisher %s here", k.PublicKey.ID(), holder))
	k.Words = slices.DeleteFunc(slices.Clone(k.Words), func(w Word) bool { return w.Status != protocol.Revoked })
	if len(k.Words) > 0 {
		a.foreign = append(a.foreign, foreignRevocation{holder, k})
	}
}

// addWords adds the words on a key that change anything. A key is only ever added and
// then revoked, so the stricter word is the later, whatever their times.
func (a *adoption) addWords(k Key) {
	for _, w := range k.Words {
		if a.p.Key(k.PublicKey) == nil {
			a.p.Keys = append(a.p.Keys, Key{PublicKey: k.PublicKey})
		}
		held := a.p.Key(k.PublicKey)
		old := WordOf(held.Words, w.Source)
		if strictness(w.Status) > strictness(old.Status) || w.Status == old.Status && old.Reason == "" && w.Reason != "" {
			held.Words = withWord(held.Words, w)
			a.changes = append(a.changes, fmt.Sprintf("key %s %s", k.PublicKey.ID(), w.Status))
		}
	}
}

// distinctKeys returns keys with each key once. Of a master's words on one, the strictest stays.
func distinctKeys(keys []Key) (merged []Key) {
	places := map[protocol.PublicKey]int{}
	for _, k := range keys {
		at, seen := places[k.PublicKey]
		if !seen {
			at, places[k.PublicKey] = len(merged), len(merged)
			merged = append(merged, Key{PublicKey: k.PublicKey})
		}
		for _, w := range k.Words {
			if strictness(w.Status) > strictness(WordOf(merged[at].Words, w.Source).Status) {
				merged[at].Words = withWord(merged[at].Words, w)
			}
		}
	}
	return merged
}

// Items returns the items that merging or importing p begins by reading.
func (p Publisher) Items() []store.Key {
	items := []store.Key{PublisherKey(p.ID)}
	for _, k := range p.Keys[:min(len(p.Keys), MaxKeys)] {
		items = append(items, OwnerKey(k.PublicKey.ID()))
	}
	return items
}
