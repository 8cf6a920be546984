package store

import "context"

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
