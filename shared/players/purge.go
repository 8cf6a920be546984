package players

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// purgeEvery spaces the purges, each of which reads every link. Between them,
// an overdue link is already absent to every reader.
const purgeEvery = time.Hour

// purged is a counter that exists for purgeEvery after a purge.
var purged = store.Rate.Key("link-purge")

// Purge deletes the links that have had no pass for Retention. It may be
// called often, and does its work once an hour.
func (l *Links) Purge(ctx context.Context) error {
	if items, err := l.store.Get(ctx, purged); err != nil || items[0].Count > 0 {
		return err
	}
	held, err := l.purgeAccounts(ctx)
	if err := errors.Join(err, l.purgeIndex(ctx, held)); err != nil {
		return err
	}
	_, err = l.store.Add(ctx, purged, 1, l.now().Add(purgeEvery).Unix())
	return err
}

// purgeAccounts trims each account that needs it, and returns the keys that they keep.
func (l *Links) purgeAccounts(ctx context.Context) (map[protocol.PublicKey]bool, error) {
	held := map[protocol.PublicKey]bool{}
	var errs []error
	for it, err := range store.Each(ctx, l.store, store.Query{Kind: store.LinkAccount}) {
		if err != nil {
			return held, err
		}
		record, err := store.Decode[Account](it)
		stored, kept := record.Value, record.Value.at(l.now())
		if len(kept.Keys) != len(stored.Keys) || kept.Player != stored.Player {
			err = l.edit(ctx, func(e *edit) error {
				a, err := e.account(ctx, stored.ID)
				e.set(a)
				return err
			})
		}
		for _, k := range kept.Keys {
			held[k.PublicKey] = true
		}
		errs = append(errs, err)
	}
	return held, errors.Join(errs...)
}

// purgeIndex deletes what points at an account that expired while upkeep was not running.
func (l *Links) purgeIndex(ctx context.Context, held map[protocol.PublicKey]bool) error {
	var errs []error
	for it, err := range store.Each(ctx, l.store, store.Query{Kind: store.LinkKey}) {
		if err != nil {
			return err
		}
		var key protocol.PublicKey
		if err = key.UnmarshalText([]byte(it.Sort)); err == nil && !held[key] {
			err = store.Update(ctx, l.store, it.Key, func(index store.Record[holder]) ([]store.Write, error) {
				account, err := store.Load[Account](ctx, l.store, accountKey(index.Value.Account))
				if err != nil || !index.Exists() || account.Value.has(key) {
					return nil, err
				}
				return []store.Write{index.Delete()}, nil
			})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
