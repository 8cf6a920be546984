package cli

import (
	"errors"
	"strings"
	"testing"
)

func printInPages(flag jsonFlag, last error, pages ...[][]string) (string, error) {
	var text strings.Builder
	pairs := table[[]string]{heading: []string{"ID", "NAME"}, cells: func(row []string) []string { return row }, empty: "none"}
	err := pairs.printPages(&output{stdout: &text}, flag, func(yield func([][]string, error) bool) {
		for _, page := range pages {
			if !yield(page, nil) {
				return
			}
		}
		yield(nil, last)
	})
	return text.String(), err
}

func TestATableKeepsItsColumnsFromPageToPage(t *testing.T) {
	got, err := printInPages(jsonFlag{}, nil, nil, [][]string{{"zoë", "a"}}, nil, [][]string{{"1", "b\n"}})
	if want := "ID   NAME\nzoë  a\n1    b \n"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if got, _ := printInPages(jsonFlag{}, nil, nil, nil); got != "none\n" {
		t.Errorf("empty pages printed %q", got)
	}
}

func TestJSONInPagesIsTheSameAsInOnePiece(t *testing.T) {
	for _, rows := range [][][]string{{}, {{"<a>"}}, {{"a", "b"}, {}, {"c"}}} {
		var want strings.Builder
		wantErr := printJSON(&output{stdout: &want}, rows)
		got, err := printInPages(jsonFlag{JSON: true}, nil, rows[:len(rows)/2], rows[len(rows)/2:])
		if got != want.String() || errors.Join(err, wantErr) != nil {
			t.Errorf("got %q and %v, want %q and %v", got, err, &want, wantErr)
		}
	}
}

func TestAListThatFailsPartWayIsNotTakenForWhole(t *testing.T) {
	failure := errors.New("the store failed")
	got, err := printInPages(jsonFlag{JSON: true}, failure, [][]string{{"a"}})
	if !errors.Is(err, failure) || strings.HasSuffix(got, "]\n") {
		t.Errorf("got %q and %v, want an open array and the failure", got, err)
	}
}
