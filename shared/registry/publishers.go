package registry

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// PublisherKey returns where a publisher is stored.
func PublisherKey(id protocol.PublisherID) store.Key { return store.Publisher.Key(string(id)) }

// Publisher returns one publisher, or not_found.
func (r *Registry) Publisher(ctx context.Context, id protocol.PublisherID) (Publisher, error) {
	record, err := r.loadPublisher(ctx, id)
	return record.Value, err
}

func (r *Registry) loadPublisher(ctx context.Context, id protocol.PublisherID) (record store.Record[Publisher], err error) {
	if id.Valid() {
		record, err = store.Load[Publisher](ctx, r.store, PublisherKey(id))
	}
	if err == nil && !record.Exists() {
		err = protocol.Refuse(protocol.CodeNotFound, "there is no publisher %q", protocol.Sanitize(string(id), 40))
	}
	return record, err
}

// Publishers returns every publisher, in order of id.
func (r *Registry) Publishers(ctx context.Context) ([]Publisher, error) {
	all, err := store.LoadPage[Publisher](ctx, r.store, store.Query{Kind: store.Publisher})
	return all.Records, err
}

// PublishersByID returns those of the publishers that exist, each once and in order of id, in one round trip.
func (r *Registry) PublishersByID(ctx context.Context, ids []protocol.PublisherID) (found []Publisher, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var keys []store.Key
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		keys = append(keys, PublisherKey(id))
	}
	items, err := r.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	records, err := store.DecodeAll[Publisher](ctx, items)
	for _, record := range records {
		found = append(found, record.Value)
	}
	return found, err
}

// PageSize is how many publishers or applications one request for a web page reads, at most.
const PageSize = 2000

// Page returns the publishers whose ids come after the given text.
func (r *Registry) Page(ctx context.Context, after string) (store.Page[Publisher], error) {
	return store.LoadPage[Publisher](ctx, r.store, store.Query{Kind: store.Publisher, After: after, Limit: PageSize})
}

// Create adds a newly approved publisher to a decision. It returns the record
// that makes the key the publisher's, which the caller must write in the same decision.
func (r *Registry) Create(ctx context.Context, d *audit.Decision, id protocol.PublisherID, name string,
	key protocol.PublicKey, quota int,
) (store.Record[Owner], error) {
	owner, err := r.freeKey(ctx, d, key, "")
	if err != nil {
		return owner, err
	}
	record := store.Absent[Publisher](PublisherKey(id))
	record.Value = Publisher{ID: id, Name: name, Origin: r.self, Since: d.Now.Unix(), Created: d.Now.Unix()}
	e := r.newEdit(d, &record.Value)
	e.p.Words = e.withOurWord(nil, Word{Status: protocol.Approved, Quota: quota})
	if err := r.assignKey(ctx, e, &owner.Value); err != nil {
		return owner, err
	}
	return owner, r.savePublisher(ctx, d, record, 0)
}
