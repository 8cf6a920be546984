package players

import (
	"cmp"
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// edit is one attempt at changing accounts. It remembers what it read, so that
// its writes are conditional on that, and it updates the index of keys to match.
type edit struct {
	*Accounts
	now      time.Time
	accounts map[protocol.DiscordID]store.Record[Account]
	indexes  map[protocol.PublicKey]store.Record[keyIndex]
	changed  map[protocol.DiscordID]Account
}

func (s *Accounts) begin() *edit {
	return &edit{
		Accounts: s,
		now:      s.now(),
		accounts: map[protocol.DiscordID]store.Record[Account]{},
		indexes:  map[protocol.PublicKey]store.Record[keyIndex]{},
		changed:  map[protocol.DiscordID]Account{},
	}
}

// edit commits what change does, trying again on a conflict.
func (s *Accounts) edit(ctx context.Context, change func(*edit) error) error {
	return store.Retry(ctx, func() error {
		e := s.begin()
		if err := change(e); err != nil {
			return err
		}
		writes, err := e.writes(ctx)
		if err != nil || len(writes) == 0 {
			return err
		}
		return store.Apply(ctx, s.store, writes...)
	})
}

// editAccount is edit for a change that begins by reading one account.
func (s *Accounts) editAccount(ctx context.Context, id protocol.DiscordID, change func(*edit, Account) error) error {
	return s.edit(ctx, func(e *edit) error {
		a, err := e.account(ctx, id)
		if err != nil {
			return err
		}
		return change(e, a)
	})
}

// account returns an account as the edit has it so far, without its expired keys.
func (e *edit) account(ctx context.Context, id protocol.DiscordID) (Account, error) {
	if a, changed := e.changed[id]; changed {
		return a, nil
	}
	record, read := e.accounts[id]
	if !read {
		var err error
		record, err = store.Load[Account](ctx, e.store, accountKey(id))
		if err != nil {
			return Account{}, err
		}
		record.Value.ID = id
		e.accounts[id] = record
	}
	return record.Value.pruned(e.now), nil
}

func (e *edit) index(ctx context.Context, key protocol.PublicKey) (store.Record[keyIndex], error) {
	if record, read := e.indexes[key]; read {
		return record, nil
	}
	// A damaged index item costs its key, until that is linked again.
	record, err := store.LoadOrAbsent[keyIndex](ctx, e.store, indexKey(key))
	if err == nil {
		e.indexes[key] = record
	}
	return record, err
}

// ownerOf returns the account that has a key, if one does.
func (e *edit) ownerOf(ctx context.Context, key protocol.PublicKey) (a Account, owned bool, err error) {
	index, err := e.index(ctx, key)
	if err != nil || !index.Exists() {
		return a, false, err
	}
	a, err = e.account(ctx, index.Value.Account)
	return a, a.has(key), err
}

// set replaces an account that the edit has read. A key that it gains must have gone through ownerOf.
func (e *edit) set(a Account) { e.changed[a.ID] = a.pruned(e.now) }

// drop takes the key with the given id from an account, and reports whether it was there.
func (e *edit) drop(a Account, id protocol.KeyID) bool {
	for _, k := range a.Keys {
		if k.PublicKey.ID() == id {
			e.set(a.without(k.PublicKey))
			return true
		}
	}
	return false
}

// link moves a key to a player's account, which drops its least recently used keys to make room.
func (e *edit) link(ctx context.Context, p Player, key protocol.PublicKey) error {
	if err := p.check(); err != nil {
		return err
	}
	a, err := e.account(ctx, p.ID)
	if err != nil {
		return err
	}
	if a.Revoked != nil {
		return protocol.Refuse(protocol.CodeLinkRevoked, "this master's admins have revoked the Discord account: %s",
			a.Revoked.Reason)
	}
	former, owned, err := e.ownerOf(ctx, key)
	switch {
	case err != nil:
		return err
	case owned && former.Revoked != nil:
		return protocol.Refuse(protocol.CodeLinkRevoked,
			"the key belongs to a revoked account, until an admin unlinks it or lifts the revocation")
	case former.ID != 0:
		// Also if the key is expired there, so that no two stored accounts have it.
		e.set(former.without(key))
	}
	a.Player = p
	a = a.without(key)
	a.Keys = a.Keys[:min(len(a.Keys), e.settings.MaxKeys-1)]
	e.set(a.with(Key{PublicKey: key, Linked: e.now.Unix(), Used: e.now.Unix()}))
	return nil
}

// writes returns the changed accounts, and the index of each key that one gained or lost.
func (e *edit) writes(ctx context.Context) ([]store.Write, error) {
	var writes []store.Write
	gained := map[protocol.PublicKey]bool{}
	for id, a := range e.changed {
		record := e.accounts[id]
		for _, k := range a.Keys {
			index, read := e.indexes[k.PublicKey]
			if read && (index.Value.Account != id || !record.Value.has(k.PublicKey)) {
				index.Value.Account, gained[k.PublicKey] = id, true
				writes = append(writes, index.Put())
			}
		}
		record.Value = a
		if a.empty() {
			writes = append(writes, record.Delete())
		} else {
			writes = append(writes, record.PutUntil(a.expires()))
		}
	}
	for id, a := range e.changed {
		for _, k := range e.accounts[id].Value.Keys {
			if a.has(k.PublicKey) || gained[k.PublicKey] {
				continue
			}
			index, err := e.index(ctx, k.PublicKey)
			if err != nil {
				return nil, err
			}
			if index.Value.Account == id {
				writes = append(writes, index.Delete())
			}
		}
	}
	markers, err := e.markers(ctx)
	return append(writes, markers...), err
}

// revocationPart names an account's revocation, in the marker that says it was lifted.
const revocationPart = "revocation"

// markers returns the writes that keep an import from undoing the edit. That of a key names no
// account, and a key that has merely expired needs none.
func (e *edit) markers(ctx context.Context) (writes []store.Write, err error) {
	mark := func(of store.Key, part string) {
		marker, markErr := store.MarkRemoved(ctx, e.store, e.now, of, part)
		writes, err = append(writes, marker), cmp.Or(err, markErr)
	}
	for id, a := range e.changed {
		before := e.accounts[id].Value
		if before.Revoked != nil && a.Revoked == nil {
			mark(accountKey(id), revocationPart)
		}
		for _, k := range before.Keys {
			if !a.has(k.PublicKey) && (!k.expired(e.now) || before.Revoked != nil) {
				mark(indexKey(k.PublicKey), "")
			}
		}
	}
	return writes, err
}
