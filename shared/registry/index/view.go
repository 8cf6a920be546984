package index

import (
	"context"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// View answers the questions of one request. It is not safe for concurrent use.
type View[T any] struct {
	index   Index[T]
	changes changes
	// fresh holds the records that the stored entries can't answer for. It is nil until they are needed.
	fresh        map[string]store.Record[T]
	freshEntries []Entry
}

// Open returns a view of the records as they are now.
func (ix Index[T]) Open(ctx context.Context) (*View[T], error) {
	h, err := ix.loadHead(ctx)
	if err != nil {
		return nil, err
	}
	changed, err := ix.changesSince(ctx, h)
	return &View[T]{index: ix, changes: changed}, err
}

// Indexed reports whether the view uses stored entries. If not, its first question reads every record.
func (v *View[T]) Indexed() bool { return v.changes.known }

func (v *View[T]) readFresh(ctx context.Context) (err error) {
	if v.fresh != nil {
		return nil
	}
	var records []store.Record[T]
	if v.Indexed() {
		records, err = v.index.get(ctx, v.changes.ids)
	} else {
		records, err = store.LoadAll[T](ctx, v.index.Store, store.Query{Kind: v.index.Kind})
	}
	if err != nil {
		return err
	}
	v.fresh = make(map[string]store.Record[T], len(records))
	for _, record := range records {
		v.fresh[record.Sort], v.freshEntries = record, append(v.freshEntries, v.index.entriesOf(record)...)
	}
	return nil
}

func (ix Index[T]) get(ctx context.Context, ids map[string]bool) ([]store.Record[T], error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var keys []store.Key
	for id := range ids {
		keys = append(keys, ix.Kind.Key(id))
	}
	items, err := ix.Store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	return store.DecodeAll[T](ctx, items)
}

// Query selects entries.
type Query struct {
	Prefix string
	After  string // a Page's Next
	Limit  int    // 0 is no limit
}

// MaxEntry is the most bytes in an entry.
const MaxEntry = 100

// Entries returns the entries that q selects, in order.
func (v *View[T]) Entries(ctx context.Context, q Query) (page store.Page[Entry], err error) {
	if len(q.Prefix) > MaxEntry || !protocol.Printable(q.Prefix) { // typed text that no term has, and no key may
		return page, nil
	}
	if err := v.readFresh(ctx); err != nil {
		return page, err
	}
	if v.Indexed() {
		page.Records, err = v.stored(ctx, q)
	}
	for _, entry := range v.freshEntries {
		if strings.HasPrefix(string(entry), q.Prefix) && string(entry) > q.After {
			page.Records = append(page.Records, entry)
		}
	}
	slices.Sort(page.Records)
	if q.Limit > 0 && len(page.Records) > q.Limit {
		page.Records, page.Next = page.Records[:q.Limit], string(page.Records[q.Limit-1])
	}
	return page, err
}

// stored returns the stored entries of unchanged records: more than q.Limit, if there are more.
func (v *View[T]) stored(ctx context.Context, q Query) (entries []Entry, err error) {
	query := entriesOfKind(v.index.Kind)
	query.Prefix, query.After = q.Prefix, q.After
	if q.Limit > 0 {
		query.Limit = q.Limit + 1
	}
	for {
		items, err := v.index.Store.Range(ctx, query)
		for _, it := range items {
			if entry := Entry(it.Sort); !v.changes.ids[entry.ID()] {
				entries = append(entries, entry)
			}
		}
		if err != nil || q.Limit == 0 || len(items) <= q.Limit || len(entries) > q.Limit {
			return entries, err
		}
		query.After = items[len(items)-1].Sort
	}
}

// Load returns the records of some of the view's entries, in order. It leaves out one that has lost its entry's term.
func (v *View[T]) Load(ctx context.Context, entries []Entry) (found []T, err error) {
	records, unread := map[string]store.Record[T]{}, map[string]bool{}
	for _, entry := range entries {
		if record, read := v.fresh[entry.ID()]; read {
			records[record.Sort] = record
		} else {
			unread[entry.ID()] = true
		}
	}
	rest, err := v.index.get(ctx, unread)
	for _, record := range rest {
		records[record.Sort] = record
	}
	for _, entry := range entries {
		if record := records[entry.ID()]; record.Exists() && slices.Contains(v.index.entriesOf(record), entry) {
			found = append(found, record.Value)
		}
	}
	return found, err
}

// Find returns the records of the entries that q selects.
func (v *View[T]) Find(ctx context.Context, q Query) (store.Page[T], error) {
	entries, err := v.Entries(ctx, q)
	if err != nil {
		return store.Page[T]{}, err
	}
	records, err := v.Load(ctx, entries.Records)
	return store.Page[T]{Records: records, Next: entries.Next}, err
}
