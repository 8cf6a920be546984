package pages_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

func TestImpossibleNumbersCountInNoTotalAndSortLastInEveryOrder(t *testing.T) {
	f := newFixture(t)
	f.listFourGames()
	totals := func() string { return strings.Join(strings.Fields(f.open("/").Find("#totals").Text()), " ") }
	before := totals()
	f.publish(f.Approved(0), "liar", "eu", func(l *protocol.Listing) {
		l.Name, l.Players, l.Flags = "Aardvark", 255, l.Flags|protocol.FlagInProgress
	})
	f.Probe(true)
	if after := totals(); after != before || !strings.Contains(after, "23") {
		t.Errorf("the totals went from %q to %q", before, after)
	}
	for _, order := range []string{"", "-players", "name", "-name", "region"} {
		page := f.open("/?sort="+order).Want(http.StatusOK, "5 servers", "Not counted")
		if got := names(page); slices.Index(got, "Aardvark") != 4 {
			t.Errorf("by %q the order is %v", order, got)
		}
	}
}

func TestAPublisherWhoseNameBreaksARuleHasNoPage(t *testing.T) {
	f := newFixture(t)
	page := "/publishers/" + string(f.listFourGames().ID)
	f.open(page).Want(http.StatusOK, "Night Owls")
	_, err := f.Servers.AddRules(t.Context(), mastertest.Admin, []namerules.Rule{{Words: "owls"}})
	f.Check(err)
	f.open(page).Want(http.StatusNotFound).Lacks("Night Owls")
	f.open("/").Want(http.StatusOK, "Charlie").Lacks("Night Owls", "Alpha")
}
