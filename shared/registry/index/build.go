package index

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

const (
	// MaxUnindexed is the most records that a kind has without stored entries.
	MaxUnindexed = 200
	// The entries are built again at this age, or once readers have this many audit entries to go through.
	maxAge           = 24 * time.Hour
	rebuildDecisions = 100
	// maxWrites keeps one run within its job's time. The next run makes the rest.
	maxWrites = 5000
)

// Refresh builds the stored entries, or repairs them, if that is due. A first build takes at least two calls.
func (ix Index[T]) Refresh(ctx context.Context) error {
	h, err := ix.loadHead(ctx)
	if err != nil {
		return err
	}
	changed, err := ix.changesSince(ctx, h)
	due := !changed.known || changed.erased || changed.decisions >= rebuildDecisions || ix.Now().Sub(h.Value.Built) >= maxAge
	if err != nil || !due {
		return err
	}
	if !h.Exists() {
		needed, err := ix.isNeeded(ctx)
		if err != nil || !needed {
			return err
		}
	}
	if err := ix.rebuild(ctx, h); !errors.Is(err, store.ErrConflict) { // which means that another run is at it
		return err
	}
	return nil
}

// isNeeded reports whether the kind has many records, or has stored entries, which must not outlast their records.
func (ix Index[T]) isNeeded(ctx context.Context) (bool, error) {
	q := entriesOfKind(ix.Kind)
	q.Limit = 1
	stored, err := ix.Store.Range(ctx, q)
	if err != nil || len(stored) > 0 {
		return err == nil, err
	}
	first, err := ix.Store.Range(ctx, store.Query{Kind: ix.Kind, Limit: MaxUnindexed + 1})
	return len(first) > MaxUnindexed, err
}

func (ix Index[T]) rebuild(ctx context.Context, h store.Record[head]) error {
	start := ix.Now()
	writes, err := ix.differences(ctx)
	if err != nil {
		return err
	}
	changed, err := ix.changesSince(ctx, h)
	if err == nil && !changed.known {
		changed, err = ix.changesAround(ctx, start)
	}
	if err != nil {
		return err
	}
	// A difference that no decision explains may come from an import that is still running. The entries
	// are then left unused, until a later run finds no such difference.
	unexplained := func(w store.Write) bool { return !changed.ids[Entry(w.Sort).ID()] }
	complete := changed.known && len(writes) <= maxWrites && !slices.ContainsFunc(writes, unexplained)
	if !complete && h.Exists() {
		writes = slices.Insert(writes, 0, h.Delete())
	}
	if err := applySome(ctx, ix.Store, writes); err != nil {
		return err
	}
	if !complete {
		return nil
	}
	newest, err := ix.Store.Range(ctx, store.Query{Kind: store.Audit, Reverse: true, Limit: 1})
	if err != nil {
		return err
	}
	h.Value = head{Version: ix.Version, Built: start}
	if len(newest) > 0 {
		h.Value.Newest = newest[0].Sort
	}
	return store.Apply(ctx, ix.Store, h.Put())
}

// differences returns the writes that would make the stored entries those of the records.
func (ix Index[T]) differences(ctx context.Context) ([]store.Write, error) {
	wanted := map[Entry]bool{}
	for record, err := range store.EachRecord[T](ctx, ix.Store, store.Query{Kind: ix.Kind}) {
		if err != nil {
			return nil, err
		}
		for _, entry := range ix.entriesOf(record) {
			wanted[entry] = true
		}
	}
	return compare(ctx, ix.Store, ix.Kind, wanted, 0)
}

// compare returns the writes that would make a kind's stored entries the given ones.
// It removes from missing those that are stored.
func compare(
	ctx context.Context, s store.Store, kind store.Kind, missing map[Entry]bool, expires int64,
) (writes []store.Write, err error) {
	for it, err := range store.Each(ctx, s, entriesOfKind(kind)) {
		if err != nil {
			return nil, err
		}
		if !missing[Entry(it.Sort)] {
			writes = append(writes, it.Delete())
		}
		delete(missing, Entry(it.Sort))
	}
	for entry := range missing {
		writes = append(writes, store.Item{Key: entriesOfKind(kind).Key(string(entry))}.Replace(nil, expires))
	}
	return writes, nil
}

// applySome makes the first maxWrites writes, one at a time. On DynamoDB that costs
// half as much as transactions, and stays well under a table's ceiling.
func applySome(ctx context.Context, s store.Store, writes []store.Write) error {
	for _, w := range writes[:min(len(writes), maxWrites)] {
		if err := store.Apply(ctx, s, w); err != nil {
			return err
		}
	}
	return nil
}

// Discard takes every index out of use until Refresh has repaired it.
// Call it after writing records that no audit entry names.
func Discard(ctx context.Context, s store.Store) error {
	return store.Retry(ctx, func() error {
		heads, err := s.Range(ctx, store.Query{Kind: store.Index})
		if err != nil || len(heads) == 0 {
			return err
		}
		writes := make([]store.Write, len(heads))
		for i, h := range heads {
			writes[i] = h.Delete()
		}
		return store.Apply(ctx, s, writes...)
	})
}
