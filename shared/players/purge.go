package players

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// purgeEvery is the time between purges, each of which reads every link.
// Readers ignore an expired link even before it is purged.
const purgeEvery = time.Hour

// recentPurge is a counter that exists for purgeEvery after a purge.
var recentPurge = store.Rate.Key("link-purge")

// Purge deletes the links that have had no pass for Retention. It may be
// called often, and does its work once an hour.
func (s *Accounts) Purge(ctx context.Context) error {
	if items, err := s.store.Get(ctx, recentPurge); err != nil || items[0].Count > 0 {
		return err
	}
	linked, err := s.purgeAccounts(ctx)
	if err := errors.Join(err, s.purgeIndex(ctx, linked)); err != nil {
		return err
	}
	_, err = s.store.Add(ctx, recentPurge, 1, s.now().Add(purgeEvery).Unix())
	return err
}

// purgeAccounts trims each account that needs it, and returns the keys that they keep.
func (s *Accounts) purgeAccounts(ctx context.Context) (map[protocol.PublicKey]bool, error) {
	linked := map[protocol.PublicKey]bool{}
	var errs []error
	for record, err := range store.EachRecord[Account](ctx, s.store, store.Query{Kind: store.LinkAccount}) {
		if err != nil {
			return linked, err
		}
		stored, kept := record.Value, record.Value.pruned(s.now())
		if len(kept.Keys) != len(stored.Keys) || kept.Player != stored.Player {
			err = s.editAccount(ctx, stored.ID, func(e *edit, a Account) error {
				e.set(a)
				return nil
			})
		}
		for _, k := range kept.Keys {
			linked[k.PublicKey] = true
		}
		errs = append(errs, err)
	}
	return linked, errors.Join(errs...)
}

// purgeIndex deletes the index items that point at an account that expired while upkeep was not running.
func (s *Accounts) purgeIndex(ctx context.Context, linked map[protocol.PublicKey]bool) error {
	var errs []error
	for it, err := range store.Each(ctx, s.store, store.Query{Kind: store.LinkKey}) {
		if err != nil {
			return err
		}
		var key protocol.PublicKey
		if err := key.UnmarshalText([]byte(it.Sort)); err != nil {
			errs = append(errs, store.SkipDamage(ctx, &store.Damage{Key: it.Key, Version: it.Version, Cause: err}))
		} else if !linked[key] {
			err = store.Update(ctx, s.store, it.Key, func(index store.Record[keyIndex]) ([]store.Write, error) {
				account, err := store.Load[Account](ctx, s.store, accountKey(index.Value.Account))
				if err != nil || !index.Exists() || account.Value.has(key) {
					return nil, err
				}
				return []store.Write{index.Delete()}, nil
			})
			errs = append(errs, store.SkipDamage(ctx, err))
		}
	}
	return errors.Join(errs...)
}
