package audit_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// trail returns a store whose entries have the subjects "#0;", "#1;" and so on.
func trail(t *testing.T, entries int) *storetest.Spy {
	t.Helper()
	clock := new(storetest.Clock)
	s := storetest.NewSpy(storetest.NewMemory(clock.Now))
	for i := range entries {
		err := audit.Decide(t.Context(), s, clock.Now, audit.Actor{Via: audit.Discord, Name: "Sam", DiscordID: "77"},
			func(d *audit.Decision) error {
				d.Record("hide", fmt.Sprintf("#%d;", i), []string{"Even", "Odd"}[i%2])
				return nil
			})
		if err != nil {
			t.Fatal(err)
		}
	}
	s.Drain()
	return s
}

func TestPagesHoldEveryMatchOnceNewestFirst(t *testing.T) {
	s := trail(t, 20)
	for text, step := range map[string]int{"": 1, "oDD": 2, "sam (discord)": 1, "77": 1} {
		var got, want []string
		for i := 19; i >= 0; i -= step {
			want = append(want, "#"+strconv.Itoa(i)+";")
		}
		for f, more := (audit.Filter{Text: text, Limit: 5}), true; more; {
			page, err := audit.Browse(t.Context(), s, f)
			if err != nil || len(page.Records) != 5 {
				t.Fatalf("a page for %q has %d entries (%v), want 5", text, len(page.Records), err)
			}
			for _, e := range page.Records {
				got = append(got, e.Subject)
			}
			f.Before, more = page.Next, page.Next != ""
		}
		if !slices.Equal(got, want) {
			t.Errorf("the pages for %q hold %v, want %v", text, got, want)
		}
	}
}

func TestBrowsingStopsAtItsReachAndSearchingGoesOn(t *testing.T) {
	s := trail(t, audit.Reach+10)
	oldest := audit.Filter{Text: "#3;", Limit: 50}
	first, err := audit.Browse(t.Context(), s, oldest)
	if calls := len(s.Drain()); err != nil || len(first.Records) != 0 || first.Next == "" || calls != 4 {
		t.Fatalf("the first page is %+v (%v) after %d reads, want an empty one with a next after 4", first, err, calls)
	}
	second, err := audit.Browse(t.Context(), s, audit.Filter{Text: oldest.Text, Before: first.Next, Limit: 50})
	if err != nil || len(second.Records) != 1 || second.Next != "" {
		t.Errorf("the second page is %+v (%v), want the match and no next", second, err)
	}
	for f, want := range map[audit.Filter]int{oldest: 1, {}: audit.Reach + 10,
		{Limit: audit.Reach + 5}: audit.Reach + 5, {Text: "odd", Limit: 1002}: 1002} {
		if found, err := audit.Search(t.Context(), s, f); err != nil || len(found) != want {
			t.Errorf("a search for %+v found %d (%v), want %d", f, len(found), err, want)
		}
	}
}
