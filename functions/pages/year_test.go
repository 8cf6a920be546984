//go:build full

package pages_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// countingStore counts the items that are read: each key asked for, and each item of a range.
type countingStore struct {
	store.Store
	items atomic.Int64
}

func (s *countingStore) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	s.items.Add(int64(len(keys)))
	return s.Store.Get(ctx, keys...)
}

func (s *countingStore) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := s.Store.Range(ctx, q)
	s.items.Add(int64(max(1, len(items))))
	return items, err
}

func TestAPageAt512ServersAndAYearReadsABoundedNumberOfItems(t *testing.T) {
	f := newFixture(t)
	paths := f.simulated(512, 365*day)
	counted, parts := &countingStore{Store: f.Memory}, f.Parts
	parts.Store = counted
	f.Router = api.NewRouter(f.Web)
	f.Router.Add(routes.Pages, pages.New(master.New(parts)).Handler)
	wantAtMost := func(most int64, path string) {
		t.Helper()
		status := f.get(path).Code
		items := counted.items.Swap(0)
		t.Logf("%s: %d items", path, items)
		if status != http.StatusOK || items > most {
			t.Errorf("%s: got %d after reading %d items, want at most %d", path, status, items, most)
		}
	}
	// A new process first reads the directory, a year's totals, and the 128 publishers.
	const small = 12 // counters, the cursor, rules and choices
	wantAtMost(small+16+13+128, "/stats?period=year")
	for path, most := range map[string]int64{
		paths[0] + "?period=year": 13 + 4, // its months, and a few days of games
		paths[0] + "/badge.svg":   0,
		paths[1]:                  2 * 8, // two days of games, on a server for each row
		"/stats":                  0,
		"/stats/rankings":         0,
		"/games":                  2 * 30,
		paths[5]:                  1,
	} {
		wantAtMost(small+most, path)
		wantAtMost(1, path) // once it is rendered, only a change counter
	}
}
