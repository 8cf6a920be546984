package registry

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// An import brings in words that are older than peers' cursors. For a day,
// a peer whose cursor is from before the import is given everything.
var importedKey = store.PeerStatus.Key("imported")

const importedLife = 24 * time.Hour

// readsAtOnce is how many round trips Share makes side by side, each of readSize publishers.
const readsAtOnce, readSize = 8, 100

// Share returns this master's own words on the publishers that it has decided
// on after a time, in order of id.
func (r *Registry) Share(ctx context.Context, since int64) ([]protocol.SharedPublisher, error) {
	imported, err := store.Load[int64](ctx, r.store, importedKey)
	if err != nil {
		return nil, err
	}
	if since <= imported.Value {
		since = 0
	}
	index, err := r.store.Range(ctx, store.Query{Kind: store.OwnWord, After: ownWordKey(min(since, MaxTime), "~").Sort})
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(index))
	for i, entry := range index {
		_, ids[i], _ = strings.Cut(entry.Sort, "/")
	}
	slices.Sort(ids)
	ids = slices.Compact(ids) // an entry that moved during the range is seen twice

	shared := make([]protocol.SharedPublisher, len(ids))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for start := 0; start < len(ids); start += readSize {
		group.Go(func() error { return r.readShared(groupCtx, ids[start:min(start+readSize, len(ids))], shared[start:]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range shared {
		if datedAhead(shared[i], r.now().Unix()) {
			shared[i], err = r.redate(ctx, shared[i].ID)
			if err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(shared, func(p protocol.SharedPublisher) bool { return p.Updated == 0 }), nil
}

func (r *Registry) readShared(ctx context.Context, ids []string, into []protocol.SharedPublisher) error {
	keys := make([]store.Key, len(ids))
	for i, id := range ids {
		keys[i] = store.Publisher.Key(id)
	}
	items, err := r.store.Get(ctx, keys...)
	if err != nil {
		return err
	}
	for i, it := range items {
		// Peers' cursors move past a damaged one, but the import that mends it shares everything again.
		record, err := store.DecodeOrAbsent[Publisher](ctx, it)
		if err != nil {
			return err
		}
		into[i] = r.shared(record.Value)
	}
	return nil
}

// shared returns what we ourselves say of p: no other master's word, and no reason.
func (r *Registry) shared(p Publisher) protocol.SharedPublisher {
	ours := WordOf(p.Words, r.self)
	shared := protocol.SharedPublisher{
		ID: p.ID, Name: p.Name, Since: p.Since, Updated: p.LastDecisionAt, Origin: p.Origin, Quota: ours.Quota,
		Keys: []protocol.SharedKey{},
	}
	if ours.Status != "" {
		shared.Status = &ours.Status
	}
	for _, k := range p.Keys {
		if w := WordOf(k.Words, r.self); w.Status != "" {
			shared.Keys = append(shared.Keys, protocol.SharedKey{KeyID: k.PublicKey.ID(), PublicKey: k.PublicKey,
				Status: w.Status, Updated: w.Updated})
		}
	}
	return shared
}

// ShareAllAgain makes each peer's next fetch a whole one. Call it after an import.
func (r *Registry) ShareAllAgain(ctx context.Context) error {
	return store.Update(ctx, r.store, importedKey, func(imported store.Record[int64]) ([]store.Write, error) {
		imported.Value = r.now().Unix()
		return []store.Write{imported.PutUntil(r.now().Add(importedLife).Unix())}, nil
	})
}
