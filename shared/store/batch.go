package store

import (
	"context"
	"errors"
	"slices"
)

// ErrStaleBatch means that a Batch has dropped commits that it had accepted, because another writer
// came first. It is no ErrConflict, since all the work since the last Flush must be done again.
var ErrStaleBatch = errors.New("store: an item of a batch changed since it was read")

// Batch is a ReadCache that joins many commits into few. Each stays all or none, but is
// made only by a later Commit or by Flush. It is not safe for concurrent use.
type Batch struct {
	*ReadCache
	pending []Write
	size    int
}

// NewBatch returns a batch whose commits are made in s.
func NewBatch(s Store) *Batch { return &Batch{ReadCache: NewReadCache(s)} }

// Commit implements Store.
func (b *Batch) Commit(ctx context.Context, writes ...Write) error {
	if err := Validate(writes); err != nil {
		return err
	}
	size := 0
	for _, w := range writes {
		size += len(w.Data)
	}
	if len(b.pending)+len(writes) > MaxWrites || b.size+size > MaxCommitBytes {
		if err := b.Flush(ctx); err != nil {
			return err
		}
	}
	for _, w := range writes {
		if it, known := b.known(w.Key); known && !w.Holds(it.Version) {
			return ErrConflict
		}
	}
	for _, w := range writes {
		b.add(w)
	}
	b.size += size
	return nil
}

// add joins w to any pending write of the same item, whose condition it keeps.
func (b *Batch) add(w Write) {
	i := slices.IndexFunc(b.pending, func(other Write) bool { return other.Key == w.Key })
	switch {
	case i < 0:
		b.pending = append(b.pending, w)
	case w.Op != OpCheck:
		w.Read = b.pending[i].Read
		b.pending[i] = w
	}
	if w.Op != OpCheck {
		b.read[w.Key] = w.Item
	}
}

// Flush makes the pending commits.
func (b *Batch) Flush(ctx context.Context) error {
	writes := b.pending
	if len(writes) == 0 {
		return nil
	}
	b.pending, b.size = nil, 0
	err := Apply(ctx, b.Store, writes...)
	if err != nil {
		clear(b.read)
	}
	if errors.Is(err, ErrConflict) {
		return ErrStaleBatch
	}
	return err
}

// ReadAhead makes the pending commits, and then is ReadCache's.
func (b *Batch) ReadAhead(ctx context.Context, keys ...Key) error {
	if err := b.Flush(ctx); err != nil {
		return err
	}
	return b.ReadCache.ReadAhead(ctx, keys...)
}

// Range implements Store. It makes the pending commits first, so that it sees them.
func (b *Batch) Range(ctx context.Context, q Query) ([]Item, error) {
	if err := b.Flush(ctx); err != nil {
		return nil, err
	}
	return b.Store.Range(ctx, q)
}
