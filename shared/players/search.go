package players

import (
	"bytes"
	"context"
	"iter"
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

func (f Filter) text() string { return strings.ToLower(strings.TrimSpace(f.Text)) }

func (f Filter) selects(a Account) bool {
	text := f.text()
	holds := func(field string) bool { return strings.Contains(strings.ToLower(field), text) }
	keyHolds := func(k Key) bool { return holds(k.PublicKey.String()) || holds(string(k.PublicKey.ID())) }
	return !a.empty() && (!f.Revoked || a.Revoked != nil) &&
		(text == "" || holds(a.ID.String()) || holds(a.Name) || slices.ContainsFunc(a.Keys, keyHolds))
}

// rulesOut returns a test of whether a stored account can't be selected. It saves decoding most of them.
func (f Filter) rulesOut() func(store.Item) bool {
	text := []byte(f.text())
	mayBeKeyID := len(bytes.Trim(text, "0123456789abcdef")) == 0 // which is not stored
	return func(it store.Item) bool {
		if f.Revoked && !bytes.Contains(it.Data, []byte(`"revoked"`)) {
			return true
		}
		escaped := bytes.IndexByte(it.Data, '\\') >= 0
		return !mayBeKeyID && !escaped && !bytes.Contains(bytes.ToLower(it.Data), text)
	}
}

// PageSize is the most accounts that one call of Browse looks at.
const PageSize = 5000

// Search yields every account that f selects, in the order of their ids' text, a page at a time.
// An error is the last thing that it yields.
func (s *Accounts) Search(ctx context.Context, f Filter) iter.Seq2[[]Account, error] {
	return func(yield func([]Account, error) bool) {
		for after := ""; ; {
			page, err := s.searchPage(ctx, f, after, PageSize)
			if !yield(page.Records, err) || err != nil || page.Next == "" {
				return
			}
			after = page.Next
		}
	}
}

// Browse is Search at a bounded cost. It returns up to limit accounts that come after a cursor, so a page
// may be short, or empty, and yet have a next. A whole Discord id or key finds its account wherever that is.
func (s *Accounts) Browse(ctx context.Context, f Filter, after string, limit int) (store.Page[Account], error) {
	var a Account
	var err error
	if id, badID := protocol.ParseDiscordID(f.Text); badID == nil {
		a, err = s.Account(ctx, id)
	} else if key, badKey := protocol.ParsePublicKey(f.Text); badKey == nil {
		a, _, err = s.begin().ownerOf(ctx, key)
	}
	if err != nil || f.selects(a) {
		return store.Page[Account]{Records: []Account{a}}, err
	}
	return s.searchPage(ctx, f, after, limit)
}

// searchPage reads until it has limit accounts, or has looked at PageSize.
func (s *Accounts) searchPage(ctx context.Context, f Filter, after string, limit int) (page store.Page[Account], err error) {
	const batch = 1000
	size, rulesOut := batch, f.rulesOut()
	if f.text() == "" && !f.Revoked {
		size = min(limit, batch)
	}
	for looked := 0; looked < PageSize && len(page.Records) < limit; looked += size {
		// One more shows whether there is a next page.
		items, err := s.store.Range(ctx, store.Query{Kind: store.LinkAccount, After: after, Limit: size + 1})
		if err != nil {
			return page, err
		}
		page.Next = ""
		if len(items) > size {
			items, page.Next = items[:size], items[size-1].Sort
		}
		records, err := store.DecodeAll[Account](ctx, slices.DeleteFunc(items, rulesOut))
		if err != nil {
			return page, err
		}
		for _, record := range records {
			if a := record.Value.pruned(s.now()); f.selects(a) {
				page.Records = append(page.Records, a)
			}
		}
		if page.Next == "" {
			break
		}
		after = page.Next
	}
	if len(page.Records) > limit {
		page.Records, page.Next = page.Records[:limit], page.Records[limit-1].SortKey()
	}
	return page, nil
}
