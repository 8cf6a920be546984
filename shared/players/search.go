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
func (s *Accounts) Search(ctx context.Context, f Filter) ([]Account, error) {
	page, err := s.searchPage(ctx, f, "", 0)
	return page.Records, err
}

// PageSize is the most accounts that one call of Browse reads.
const PageSize = 5000

// Browse is Search at a bounded cost: it searches the page of accounts that
// comes after a cursor. A whole id finds its account on any page.
func (s *Accounts) Browse(ctx context.Context, f Filter, after string) (store.Page[Account], error) {
	if id, err := protocol.ParseDiscordID(f.Text); err == nil {
		if a, err := s.Account(ctx, id); err != nil || f.selects(a) {
			return store.Page[Account]{Records: []Account{a}}, err
		}
	}
	return s.searchPage(ctx, f, after, PageSize)
}

func (s *Accounts) searchPage(ctx context.Context, f Filter, after string, size int) (store.Page[Account], error) {
	page, err := store.LoadPage[Account](ctx, s.store, store.Query{Kind: store.LinkAccount, After: after, Limit: size})
	var found []Account
	for _, stored := range page.Records {
		if a := stored.pruned(s.now()); f.selects(a) {
			found = append(found, a)
		}
	}
	page.Records = found
	return page, err
}
