package store

import (
	"context"
	"slices"
)

// ReadCache wraps a store and remembers the items that Get returns, so that work on many
// records can fetch them in one round trip. A commit that rests on a stale item fails with
// ErrConflict. Range and Add go straight to the store. It is not safe for concurrent use.
type ReadCache struct {
	Store
	dry     bool
	read    map[Key]Item
	written map[Key]Item // of a dry run
}

// NewReadCache returns a cache whose commits are made in s.
func NewReadCache(s Store) *ReadCache { return &ReadCache{Store: s, read: map[Key]Item{}} }

// NewDryRun returns a cache whose commits never reach s. Its own Get sees them.
func NewDryRun(s Store) *ReadCache {
	return &ReadCache{Store: s, dry: true, read: map[Key]Item{}, written: map[Key]Item{}}
}

// ReadAhead forgets what was read before, and reads the given items in one round trip.
func (c *ReadCache) ReadAhead(ctx context.Context, keys ...Key) error {
	clear(c.read)
	_, err := c.Get(ctx, keys...)
	return err
}

func (c *ReadCache) known(key Key) (Item, bool) {
	if it, written := c.written[key]; written {
		return it, true
	}
	it, read := c.read[key]
	return it, read
}

// Get implements Store.
func (c *ReadCache) Get(ctx context.Context, keys ...Key) ([]Item, error) {
	missing := slices.DeleteFunc(slices.Clone(keys), func(key Key) bool { _, known := c.known(key); return known })
	if len(missing) > 0 {
		fetched, err := c.Store.Get(ctx, missing...)
		if err != nil {
			return nil, err
		}
		for _, it := range fetched {
			c.read[it.Key] = it
		}
	}
	items := make([]Item, len(keys))
	for i, key := range keys {
		items[i], _ = c.known(key)
	}
	return items, nil
}

// Commit implements Store.
func (c *ReadCache) Commit(ctx context.Context, writes ...Write) error {
	commit, into := c.Store.Commit, c.read
	if c.dry {
		commit, into = func(context.Context, ...Write) error { return Validate(writes) }, c.written
	}
	if err := commit(ctx, writes...); err != nil {
		clear(c.read)
		return err
	}
	for _, w := range writes {
		if w.Op != OpCheck {
			into[w.Key] = w.Item // for a delete, an absent item
		}
	}
	return nil
}
