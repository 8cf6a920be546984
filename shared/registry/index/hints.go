package index

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Hints are entries for a kind that changes with no audit entry. Any of them may be missing or out
// of date, so a reader checks the record that one leads to, and otherwise reads every record.
type Hints struct {
	Store store.Store
	Kind  store.Kind
}

// hintLife removes the hints of a master that no longer keeps any. Keep writes an expired one again.
const hintLife = 30 * 24 * time.Hour

// Keep stores an id for each term, and deletes all other hints.
func (h Hints) Keep(ctx context.Context, ids map[string]string, now time.Time) error {
	wanted := make(map[Entry]bool, len(ids))
	for term, id := range ids {
		wanted[Entry(Whole(term)+id)] = true
	}
	writes, err := compare(ctx, h.Store, h.Kind, wanted, now.Add(hintLife).Unix())
	if err == nil {
		err = applySome(ctx, h.Store, writes)
	}
	if errors.Is(err, store.ErrConflict) { // another run is at it
		return nil
	}
	return err
}

// Find returns the id that was last kept for a term, or "".
func (h Hints) Find(ctx context.Context, term string) (string, error) {
	q := entriesOfKind(h.Kind)
	q.Prefix, q.Limit = Whole(term), 1
	items, err := h.Store.Range(ctx, q)
	if err != nil || len(items) == 0 {
		return "", err
	}
	return Entry(items[0].Sort).ID(), nil
}
