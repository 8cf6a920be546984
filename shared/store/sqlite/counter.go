package sqlite

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Every request for the list reads its change counter, so a busy process uses one reading for many requests.
// No reader can tell: an Add to that counter, in any process, returns only when all older readings have run out.
const readingLasts = 5 * time.Millisecond

var listCounter = store.ListChanges.Key()

// reading is the list's change counter, as a read that began at the given time found it.
type reading struct {
	item  store.Item
	began time.Time // by the real clock, not the store's
}

func (s *Store) getListCounter(ctx context.Context) ([]store.Item, error) {
	if last := s.lastReading.Load(); last != nil && time.Since(last.began) < readingLasts {
		return []store.Item{last.item}, ctx.Err()
	}
	began := time.Now()
	items, err := s.get(ctx, listCounter)
	if err == nil {
		s.lastReading.Store(&reading{items[0], began})
	}
	return items, err
}
