package list

import (
	"net/url"
	"slices"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

var entries = []protocol.Entry{
	{ID: "c", Name: "Full House", Players: 16, Region: "eu", NetworkVersion: 39},
	{ID: "b", Map: "bloodgulch", Players: 2, Dedicated: true, Region: "us-east", NetworkVersion: 38},
	{ID: "a", Variant: "Blood Sport", Players: 2, Dedicated: true, Region: "eu", NetworkVersion: 39},
	{ID: "d", Players: 5, Dedicated: true, NetworkVersion: 39},
}

func TestFiltersSelectInTheListsOrder(t *testing.T) {
	snapshot := &Snapshot{Entries: slices.SortedFunc(slices.Values(entries), listOrder)}
	for query, want := range map[string]string{
		"": "dabc", "region=&other=1": "dabc", "dedicated=0": "c", "network_version=38": "b",
		"region=US+East": "b", "q=BLOOD": "ab", "q=blood&region=eu": "a",
	} {
		values, _ := url.ParseQuery(query)
		filter, err := ParseFilter(values)
		var got string
		for _, e := range snapshot.Select(filter) {
			got += string(e.ID)
		}
		if err != nil || got != want {
			t.Errorf("?%s selects %q (%v), want %q", query, got, err, want)
		}
	}
}
