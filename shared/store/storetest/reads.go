package storetest

import (
	"context"
	"sync/atomic"

	"github.com/opence-serverless/master/shared/store"
)

// ReadCounter counts what is read from a store. An absent item counts as one.
type ReadCounter struct {
	store.Store
	Items, Bytes, EmptyRanges atomic.Int64
}

func (c *ReadCounter) count(items []store.Item, err error) ([]store.Item, error) {
	c.Items.Add(int64(len(items)))
	for _, it := range items {
		c.Bytes.Add(int64(len(it.Data)))
	}
	return items, err
}

// Get implements store.Store.
func (c *ReadCounter) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	return c.count(c.Store.Get(ctx, keys...))
}

// Range implements store.Store.
func (c *ReadCounter) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := c.Store.Range(ctx, q)
	if len(items) == 0 {
		c.EmptyRanges.Add(1)
	}
	return c.count(items, err)
}
