package cost

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

// No test of a single function runs with provisioned capacity, so none would notice.
func TestEveryFunctionThatReadsTheListMayUseItsSharedCopy(t *testing.T) {
	readers := 0
	for _, row := range routes.All() {
		sources, _ := filepath.Glob("../../functions/" + row.Name + "/*.go")
		reads := slices.ContainsFunc(sources, func(name string) bool {
			source, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			return !strings.HasSuffix(name, "_test.go") && regexp.MustCompile(`\bm\.List\b`).Match(source)
		})
		if reads {
			readers++
		}
		if reads && !slices.Contains(row.OnAWS().Writes, store.ListCopy) {
			t.Errorf("%s reads the list, and its role may not write store.ListCopy", row.Name)
		}
	}
	if readers == 0 {
		t.Error("no function was found to read the list")
	}
}
