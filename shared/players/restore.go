package players

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// maxKeys is the most that MASTER_LINK_MAX_KEYS may be.
const maxKeys = 32

// Check refuses an account, from an export, that this master could not have written.
func (a Account) Check() error {
	if err := a.checkFields(); err != nil {
		return fmt.Errorf("the link of Discord account %s: %w", a.ID, err)
	}
	return nil
}

func (a Account) checkFields() error {
	if a.ID == 0 {
		return protocol.BadField("discord_id", "is missing")
	}
	if len(a.Keys) > maxKeys {
		return protocol.BadField("keys", "has more than %d", maxKeys)
	}
	for _, k := range a.Keys {
		if k.PublicKey.Weak() {
			return protocol.BadField("keys", "has one that is not a usable Ed25519 key")
		}
	}
	if a.Revoked != nil {
		if _, err := audit.CleanReason(a.Revoked.Reason); err != nil || a.Name == "" {
			return err
		}
	}
	return a.check()
}

// WithoutRemoved returns an export's account without what has been unlinked or lifted since, and whether any of it is kept.
func (a Account) WithoutRemoved(removed store.Removals) (_ Account, kept bool) {
	if a.Revoked != nil && removed.Has(accountKey(a.ID), revocationPart) {
		a = a.lifted()
	}
	a.Keys = slices.DeleteFunc(slices.Clone(a.Keys), func(k Key) bool { return removed.Has(indexKey(k.PublicKey), "") })
	return a, !a.empty()
}

// Items returns the items that restoring the account reads.
func (a Account) Items() []store.Key {
	items := []store.Key{accountKey(a.ID)}
	for _, k := range a.Keys {
		items = append(items, indexKey(k.PublicKey))
	}
	return items
}

// Restore adds what an export says of an account to what is known here, and
// reports whether that changed anything. It never lifts a revocation, and never
// takes a key from an account. The caller must have checked saved with Check.
func (s *Accounts) Restore(ctx context.Context, saved Account) (changed bool, err error) {
	err = s.editAccount(ctx, saved.ID, func(e *edit, a Account) error {
		changed = false
		if a.Revoked != nil {
			// Restoring could bring back data that the revoked player has deleted.
			changed, err = e.mendIndex(ctx, a)
			return err
		}
		if a.empty() {
			a.Player = saved.Player
		}
		a.Revoked, changed = saved.Revoked, saved.Revoked != nil
		for _, k := range slices.Backward(saved.pruned(e.now).Keys) {
			index, err := e.index(ctx, k.PublicKey)
			if err != nil {
				return err
			}
			free := !index.Exists() || index.Value.Account == a.ID && !a.has(k.PublicKey)
			if free && (a.has(k.PublicKey) || len(a.Keys) < max(s.settings.MaxKeys, len(saved.Keys))) {
				a, changed = a.with(k), true
			}
		}
		if changed {
			e.set(a)
		}
		return nil
	})
	return changed && err == nil, err
}

// mendIndex has the edit write again any of an account's index items that is lost, and reports whether one is.
func (e *edit) mendIndex(ctx context.Context, a Account) (lost bool, err error) {
	for _, k := range a.Keys {
		index, err := e.index(ctx, k.PublicKey)
		if err != nil {
			return false, err
		}
		lost = lost || !index.Exists()
	}
	if lost {
		e.set(a)
	}
	return lost, nil
}
