package players

import (
	"context"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Filter selects accounts.
type Filter struct {
	Text    string // in the id, the name, a key or a key's id, in any case
	Revoked bool   // only revoked accounts
}

func (f Filter) selects(a Account) bool {
	text := strings.ToLower(strings.TrimSpace(f.Text))
	holds := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	keyHolds := func(k Key) bool { return holds(k.PublicKey.String()) || holds(string(k.PublicKey.ID())) }
	return !a.empty() && (!f.Revoked || a.Revoked != nil) &&
		(holds(a.ID.String()) || holds(a.Name) || slices.ContainsFunc(a.Keys, keyHolds))
}

// Search returns every account that f selects, in the order of their ids' text.
func (l *Accounts) Search(ctx context.Context, f Filter) ([]Account, error) {
	found, _, err := l.scan(ctx, f, "", 0)
	return found, err
}

// Batch is the most accounts that one call of Browse reads.
const Batch = 5000

// Browse is Search at a bounded cost: it searches one batch of accounts, from
// a cursor, and returns the next batch's if there may be more. A whole id
// finds its account in any batch.
func (l *Accounts) Browse(ctx context.Context, f Filter, cursor string) (found []Account, next string, err error) {
	if id, err := protocol.ParseDiscordID(f.Text); err == nil {
		if a, err := l.Account(ctx, id); err != nil || f.selects(a) {
			return []Account{a}, "", err
		}
	}
	return l.scan(ctx, f, cursor, Batch)
}

func (l *Accounts) scan(ctx context.Context, f Filter, cursor string, reach int) (found []Account, next string, err error) {
	read := 0
	for it, err := range store.Each(ctx, l.store, store.Query{Kind: store.LinkAccount, After: cursor}) {
		if err != nil {
			return nil, "", err
		}
		record, err := store.Decode[Account](it)
		if err != nil {
			return nil, "", err
		}
		if a := record.Value.pruned(l.now()); f.selects(a) {
			found = append(found, a)
		}
		read++
		if read == reach {
			return found, it.Sort, nil
		}
	}
	return found, "", nil
}
