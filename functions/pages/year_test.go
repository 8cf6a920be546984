//go:build full

package pages_test

import (
	"net/http"
	"testing"

	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

func TestAPageAt512ServersAndAYearReadsABoundedNumberOfItems(t *testing.T) {
	f := newFixture(t)
	paths := f.simulated(512, 365*day)
	counted, parts := &storetest.ReadCounter{Store: f.Memory}, f.Parts
	parts.Store = counted
	f.Router = api.NewRouter(f.Web)
	f.Router.Add(routes.Pages, pages.New(master.New(parts)).Handler)
	wantAtMost := func(most int64, path string) {
		t.Helper()
		status := f.get(path).Code
		items := counted.Items.Swap(0) + counted.EmptyRanges.Swap(0)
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
