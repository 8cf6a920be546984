package store

import (
	"context"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Record is an item with its value decoded. An absent one has the zero value.
// Values are JSON, unless *T is an encoding.BinaryMarshaler and Unmarshaler.
type Record[T any] struct {
	Item
	Value T
}

// Absent returns the record of a key that is believed to be unused.
func Absent[T any](key Key) Record[T] { return Record[T]{Item: Item{Key: key}} }

// Decode reads an item's value. If it can't, the error is a *Damage.
func Decode[T any](it Item) (Record[T], error) {
	r := Record[T]{Item: it}
	if !it.Exists() {
		return r, nil
	}
	var err error
	if binary, ok := any(&r.Value).(encoding.BinaryUnmarshaler); ok {
		err = binary.UnmarshalBinary(it.Data)
	} else {
		err = json.Unmarshal(it.Data, &r.Value)
	}
	if value, ok := any(&r.Value).(keyed); ok && err == nil && value.SortKey() != it.Sort {
		err = errors.New("its id is missing or another's")
	}
	switch {
	case err == nil:
		return r, nil
	case it.Format > Format:
		return Record[T]{Item: it}, fmt.Errorf("store: reading %s %s: %w", it.Kind.Name, it.Sort, ErrNewerFormat)
	}
	return Record[T]{Item: it}, &Damage{Key: it.Key, Version: it.Version, Cause: err}
}

// Put returns a write that stores the record's value, with no expiry.
func (r Record[T]) Put() Write { return r.PutUntil(0) }

// PutUntil returns a write that stores the record's value until a Unix time.
func (r Record[T]) PutUntil(expires int64) Write {
	var data []byte
	var err error
	if binary, ok := any(&r.Value).(encoding.BinaryMarshaler); ok {
		data, err = binary.MarshalBinary()
	} else {
		data, err = json.Marshal(r.Value)
	}
	w := r.Replace(data, expires)
	if err != nil {
		w.err = err
	}
	return w
}

// Load reads one record. A damaged item of Registry is an error, since it may have held a
// revocation. One of Live, which may be wiped at any time, is reported and counts as absent.
func Load[T any](ctx context.Context, s Store, key Key) (Record[T], error) {
	items, err := s.Get(ctx, key)
	if err != nil {
		return Record[T]{}, err
	}
	return Read[T](ctx, items[0])
}

// Read is Load for an item that the caller has got already.
func Read[T any](ctx context.Context, it Item) (Record[T], error) {
	if it.Kind.Table == Live || mending(ctx) {
		return DecodeOrAbsent[T](ctx, it)
	}
	return Decode[T](it)
}

// LoadAll reads the records that q selects. It reports a damaged one, and takes the next in its place.
func LoadAll[T any](ctx context.Context, s Store, q Query) ([]Record[T], error) {
	var records []Record[T]
	for wanted := q.Limit; ; q.Limit = wanted - len(records) {
		items, err := s.Range(ctx, q)
		if err != nil {
			return nil, err
		}
		decoded, err := DecodeAll[T](ctx, items)
		if err != nil {
			return nil, err
		}
		if records == nil {
			records = decoded // spares a copy of what is usually everything
		} else {
			records = append(records, decoded...)
		}
		if wanted == 0 || len(items) < q.Limit || len(records) == wanted {
			return records, nil
		}
		q.After = items[len(items)-1].Sort
	}
}

// DecodeAll returns the records of the items that exist, in order. It reports a damaged one, and leaves it out.
func DecodeAll[T any](ctx context.Context, items []Item) ([]Record[T], error) {
	records, errs := make([]Record[T], len(items)), make([]error, len(items))
	InParallel(len(items), func(i int) { records[i], errs[i] = Decode[T](items[i]) })
	for i, err := range errs {
		if err == nil {
			continue
		}
		if err := SkipDamage(ctx, err); err != nil {
			return nil, err
		}
		records[i] = Record[T]{}
	}
	return slices.DeleteFunc(records, func(r Record[T]) bool { return !r.Exists() }), nil
}

// EachRecord is Each for decoded records. It reports a damaged one, and leaves it out.
func EachRecord[T any](ctx context.Context, s Store, q Query) iter.Seq2[Record[T], error] {
	return func(yield func(Record[T], error) bool) {
		for it, err := range Each(ctx, s, q) {
			var record Record[T]
			if err == nil {
				record, err = DecodeOrAbsent[T](ctx, it)
			}
			if (err != nil || record.Exists()) && !yield(record, err) || err != nil {
				return
			}
		}
	}
}

const pageSize = 500

// Each yields the items that q selects, a page at a time, ignoring q.Limit.
// An error is the last thing that it yields.
func Each(ctx context.Context, s Store, q Query) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		page := q
		page.Limit = pageSize
		for {
			items, err := s.Range(ctx, page)
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, it := range items {
				if !yield(it, nil) {
					return
				}
			}
			if len(items) < pageSize {
				return
			}
			page.After = items[len(items)-1].Sort
		}
	}
}

// Page is a run of one kind's values, in the order of their query.
type Page[T any] struct {
	Records []T
	Next    string // the Query.After of the next page, or "" if this is the last
}

// LoadPage returns the first q.Limit values that q selects, or all of them if q has no limit.
func LoadPage[T any](ctx context.Context, s Store, q Query) (page Page[T], err error) {
	size := q.Limit
	if size > 0 {
		q.Limit++ // one more shows whether there is a next page
	}
	records, err := LoadAll[T](ctx, s, q)
	if size > 0 && len(records) > size {
		records, page.Next = records[:size], records[size-1].Sort
	}
	page.Records = make([]T, len(records))
	for i, record := range records {
		page.Records[i] = record.Value
	}
	return page, err
}
