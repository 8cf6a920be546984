package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/opence-serverless/master/shared/store"
)

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	if len(keys) == 1 && keys[0] == listCounter {
		return s.getListCounter(ctx)
	}
	return s.get(ctx, keys...)
}

func (s *Store) get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items := make([]store.Item, len(keys))
	for i, key := range keys {
		items[i].Key = key
	}
	if err := s.gets.do(ctx, items); err != nil {
		return nil, err
	}
	return items, nil
}

// partition is the items that one query can read.
type partition struct {
	kind  store.Kind
	shard string
}

// wanted is the keys of one partition that a batch asks for, and the items to fill in for each.
type wanted struct {
	sorts []string
	items map[string][]*store.Item
}

// serveGets fills in each job's items, with one query for each partition.
func (s *Store) serveGets(batch []*job[[]store.Item]) error {
	byPartition := map[partition]*wanted{}
	for _, j := range batch {
		for i := range j.work {
			it := &j.work[i]
			w := byPartition[partition{it.Kind, it.Shard}]
			if w == nil {
				w = &wanted{items: map[string][]*store.Item{}}
				byPartition[partition{it.Kind, it.Shard}] = w
			}
			if w.items[it.Sort] == nil {
				w.sorts = append(w.sorts, it.Sort)
			}
			w.items[it.Sort] = append(w.items[it.Sort], it)
		}
	}
	read := func() error {
		for p, w := range byPartition {
			if err := s.readPartition(store.Key{Kind: p.kind, Shard: p.shard}, w); err != nil {
				return err
			}
		}
		return nil
	}
	if len(byPartition) == 1 { // one query is a transaction by itself
		return withFault(read())
	}
	return s.getConn.transact(s.getConn.beginRead, read)
}

func (s *Store) readPartition(of store.Key, w *wanted) error {
	sorts, err := json.Marshal(w.sorts)
	if err != nil {
		return err
	}
	rows, err := s.getConn.tables[of.Kind.Table].get.Query(of.Partition(), s.now().Unix(), string(sorts))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		found := store.Item{Key: of}
		if err := scan(rows, &found); err != nil {
			return err
		}
		for i, it := range w.items[found.Sort] {
			*it = found
			if i > 0 { // a caller may change its item's data
				it.Data = slices.Clone(found.Data)
			}
		}
	}
	return rows.Err()
}

func scan(row *sql.Rows, it *store.Item) error {
	var version string
	var format int64
	err := row.Scan(&it.Sort, &version, &format, &it.Expires, &it.Data, &it.Count)
	it.Version, it.Format = store.Version(version), int(format)
	return err
}

// Range implements store.Store.
func (s *Store) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	statement, limit := s.rangeConn.tables[q.Kind.Table].forward, q.Limit
	if q.Reverse {
		statement = s.rangeConn.tables[q.Kind.Table].backward
	}
	if limit == 0 {
		limit = -1
	}
	low, high := q.Bounds()
	rows, err := statement.QueryContext(ctx, q.Key("").Partition(), s.now().Unix(), low, high, q.After, limit)
	if err != nil {
		return nil, withFault(err)
	}
	defer rows.Close()
	var items []store.Item
	for rows.Next() {
		items = append(items, store.Item{Key: q.Key("")})
		if err := scan(rows, &items[len(items)-1]); err != nil {
			return nil, withFault(err)
		}
	}
	return items, withFault(rows.Err())
}
