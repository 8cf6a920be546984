package pages_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
)

const day = 24 * time.Hour

// simulated makes up a history, and returns the path of each page that shows some of it. A server's comes first.
func (f fixture) simulated(servers int, span time.Duration) []string {
	o := f.SimulateHistory(servers, span)[0]
	played, err := f.History.Games(f.T.Context(), history.GameQuery{Limit: 1})
	f.Check(err)
	return []string{pathOf(o.Game("sim-0")), "/publishers/" + string(o.ID), "/stats", "/stats/rankings", "/games",
		"/games/" + string(played.Games[0].ID)}
}

func TestSimulatedHistoryIsMarkedWhereverItShows(t *testing.T) {
	f := newFixture(t)
	paths := f.simulated(2, 5*day)
	for _, path := range paths {
		f.wantText(path, "Simulated history.")
	}
	for _, path := range []string{paths[0], paths[len(paths)-1]} {
		if _, description, _ := strings.Cut(f.preview(path), ": "); !strings.Contains(description, "Simulated history") {
			t.Errorf("%s: the preview says %q", path, description)
		}
	}
}

func TestWithHistoryOffThePagesSaySoAndTheMenuDropsThem(t *testing.T) {
	newFixture(t).wantElements("/", `.masthead a[href="/stats"]`)
	f := newFixture(t, "HISTORY=off")
	o := f.Approved(0)
	game := f.start(o)
	for _, path := range []string{"/", pathOf(game), "/publishers/" + string(o.ID)} {
		page := f.page(path)
		if page.Find(`[href^="/stats"], [href^="/games"]`).Length() > 0 || page.Find(joinLinks).Length() != 1 {
			t.Errorf("%s links to the history, or has no Join", path)
		}
	}
	f.wantText(pathOf(game), "This master keeps no history.")
	f.stop(game)
	for _, path := range []string{"/stats", "/stats/rankings", "/games", "/games/0123456789abcdef-1", pathOf(game)} {
		f.open(path).Want(http.StatusNotFound, "master keeps no history")
	}
}

func TestAnEmptyHistoryShowsNoFigures(t *testing.T) {
	f := newFixture(t)
	f.wantText("/stats", "No figures for this period yet", "!Average", "!Shares are of")
	f.wantText("/stats/rankings", "Nothing to rank yet")
	f.wantText("/games", "No games to show", "!Times are")
	f.play(2, f.start(f.Approved(0), func(l *protocol.Listing) { l.Players = 0 }))
	f.wantText("/stats", "Average players 0.0", "!Record", "!busiest")
}

func TestALongStoppedServersPagePointsToItsHistory(t *testing.T) {
	f := newFixture(t)
	page := f.simulated(1, 2*day)[0]
	f.Clock.Advance(40 * day)
	f.wantText(page, "no figures for this period. Try a longer one", "no recent games", "!A game appears here")
	f.wantText(page+"?period=year", "Average players")
}

func TestABadQueryOfTheHistoryIsRefusedByItsKey(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{"/stats?period=decade", "/stats/rankings?period=year", "/servers/x?period=1",
		"/games?server=x", "/games?publisher=x", "/games?before=x", "/embed?region=%21", "/embed?publisher=x"} {
		key := path[strings.Index(path, "?")+1 : strings.Index(path, "=")]
		f.open(path).Want(http.StatusBadRequest, key+" must be")
	}
}

func TestEveryLinkOfTheHistoryWorksAndTheEdgeKeepsItsQuery(t *testing.T) {
	f := newFixture(t)
	links := []string{"/embed?region=eu", "/embed?publisher=p_aaaaaaaaaaaaaaaa"}
	paths := f.simulated(2, 10*day)
	for _, path := range append(paths, "/games?server="+strings.TrimPrefix(paths[0], "/servers/")) {
		for _, link := range f.page(path).Find(`main a[href^="/"]:not([href^="/v1/"]), .tabs a`).EachIter() {
			links = append(links, link.AttrOr("href", ""))
		}
	}
	edge := slices.SortedFunc(slices.Values(routes.Pages.Paths), routes.Precedence)
	var keys []string
	for _, link := range slices.Compact(slices.Sorted(slices.Values(links))) {
		address := f.page(link).Resolve(link)
		owner := edge[slices.IndexFunc(edge, func(p routes.Path) bool { return p.Matches(address.Path) })]
		for key := range address.Query() {
			keys = append(keys, key)
			if !slices.Contains(owner.Cache.Query, key) {
				t.Errorf("the edge would drop %s from %s", key, link)
			}
		}
	}
	if got := fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(keys)))); got != "[before period publisher region server]" {
		t.Errorf("the links have the keys %s", got)
	}
}

func TestPagingReachesEachOfAServersGamesOnce(t *testing.T) {
	f := newFixture(t)
	page := f.page(f.simulated(1, 4*day)[0]).Follow("More games")
	var seen []string
	for {
		for _, link := range page.Find(".past-games th a").EachIter() {
			seen = append(seen, strings.TrimPrefix(link.AttrOr("href", ""), "/games/"))
		}
		if page.Find("[rel=next]").Length() == 0 {
			break
		}
		page = page.Click("[rel=next]")
	}
	all, err := f.History.Games(t.Context(), history.GameQuery{Limit: history.MaxLimit})
	f.Check(err)
	var want []string
	for _, game := range all.Games {
		want = append(want, string(game.ID))
	}
	if len(want) <= 30 || !slices.Equal(seen[:min(len(seen), history.MaxLimit)], want) {
		t.Errorf("the pages have %v, want %v", seen, want)
	}
}

func BenchmarkAPageThatIsKept(b *testing.B) {
	f := newFixture(b)
	paths := f.simulated(20, 365*day)
	for name, path := range map[string]string{
		"server": paths[0], "badge": paths[0] + "/badge.svg", "stats": "/stats", "year": "/stats?period=year",
	} {
		b.Run(name, func(b *testing.B) {
			var size int
			for b.Loop() {
				size = f.get(path, "Accept-Encoding", "gzip").Body.Len()
				f.Spy.Drain()
			}
			b.ReportMetric(float64(size), "gzipped-bytes")
		})
	}
}

func TestTheWayFromTheStatisticsToTheRankingsKeepsThePeriod(t *testing.T) {
	f := newFixture(t)
	f.simulated(2, 5*day)
	if link := f.open("/stats?period=month").Href(`.heading a[href*="rankings"]`); !strings.HasSuffix(link, "?period=month") {
		t.Errorf("the link is %s", link)
	}
}

func TestAPublishersPageGivesAnUnrankedServerNoRank(t *testing.T) {
	f := newFixture(t)
	o := f.SimulateHistory(2, 5*day)[0]
	_, err := f.Servers.SetUnranked(t.Context(), mastertest.Admin, servers.Ref{Publisher: o.ID, ID: o.Game("sim-0").ID()}, true)
	f.Check(err)
	f.wantText("/publishers/"+string(o.ID), "1 Simulated 1", "– Simulated 0 Not ranked")
}
