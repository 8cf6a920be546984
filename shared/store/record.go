package store

import (
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"iter"
)

// Record is an item with its value decoded. An absent one has the zero value.
// Values are JSON, unless *T is an encoding.BinaryMarshaler and Unmarshaler.
type Record[T any] struct {
	Item
	Value T
}

// Absent returns the record of a key that is believed to be unused.
func Absent[T any](key Key) Record[T] { return Record[T]{Item: Item{Key: key}} }

// Decode reads an item's value.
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
	if err != nil {
		if it.Format > Format {
			err = ErrNewerFormat
		}
		return Record[T]{Item: it}, fmt.Errorf("store: reading %s %s: %w", it.Kind.Name, it.Sort, err)
	}
	return r, nil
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

// Load reads one record.
func Load[T any](ctx context.Context, s Store, key Key) (Record[T], error) {
	items, err := s.Get(ctx, key)
	if err != nil {
		return Record[T]{}, err
	}
	return Decode[T](items[0])
}

// LoadAll reads the records that q selects.
func LoadAll[T any](ctx context.Context, s Store, q Query) ([]Record[T], error) {
	items, err := s.Range(ctx, q)
	if err != nil {
		return nil, err
	}
	records := make([]Record[T], len(items))
	for i, it := range items {
		records[i], err = Decode[T](it)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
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
