package pages_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

// listFourGames lists Alpha and bravo for one publisher, which it returns, and Charlie and Delta for another.
func (f fixture) listFourGames() mastertest.Operator {
	owls, foxes := f.Approved(0), f.Approved(0)
	for id, name := range map[protocol.PublisherID]string{owls.ID: "Night Owls", foxes.ID: "Foxes"} {
		_, err := f.Registry.Rename(f.T.Context(), mastertest.Admin, id, name)
		f.Check(err)
	}
	f.publish(owls, "a", "eu", func(l *protocol.Listing) {
		l.Name, l.Players, l.Flags = "Alpha", 5, l.Flags|protocol.FlagInProgress
	})
	f.publish(owls, "b", "na-east", func(l *protocol.Listing) {
		l.Name, l.Map, l.Gametype, l.Engine, l.Kind, l.Players = "bravo", "hangemhigh", "Snipers", 2, 0x81, 16
	})
	f.publish(foxes, "c", "", func(l *protocol.Listing) {
		l.Name, l.Map, l.Flags, l.NetworkVersion = "Charlie", "zanzibar_v2", protocol.FlagOpen|protocol.FlagPassword, 40
	})
	f.publish(foxes, "d", "eu", func(l *protocol.Listing) {
		l.Name, l.Map, l.Gametype, l.Engine, l.Kind, l.Players, l.Flags = "Delta", "b30", "", 200, 9, 2, protocol.FlagDedicated
	})
	f.Probe(true)
	return owls
}

func (f fixture) listGames(size int) {
	o := f.Approved(size)
	for i := range size {
		game := o.Game(protocol.Instance(fmt.Sprint("sim-", i)))
		game.Vary(i)
		_, err := game.Publish(f.T.Context())
		f.Check(err)
	}
	f.Probe(true)
}

// names returns the names of the games on a page, in their order.
func names(page htmltest.Page) (found []string) {
	for _, cell := range page.Find(".name").EachIter() {
		found = append(found, strings.TrimSpace(cell.Contents().First().Text())) // the badges follow the name
	}
	return found
}

// wantElements checks that each CSS selector matches something on a page.
func (f fixture) wantElements(path string, selectors ...string) {
	f.T.Helper()
	page := f.page(path)
	for _, selector := range selectors {
		if page.Find(selector).Length() == 0 {
			f.T.Errorf("%s: want %s in: %s", path, selector, page.HTML)
		}
	}
}

func TestTheListDescribesEachGameInAPlayersWords(t *testing.T) {
	f := newFixture(t)
	f.listFourGames()
	f.wantText("/", "Players 23 Servers 4 In progress 1 Publishers 2",
		"Alpha v39 Blood Gulch CTF 5/16 In game eu Night Owls",
		"bravo v39 Hang 'Em High Snipers (Slayer) Hardcore SWAT 16/16 Full na-east Night Owls",
		"Charlie Password Player-hosted v40 zanzibar_v2 CTF 0/16 Lobby Foxes",
		"Delta v39 The Silent Cartographer Mode 9 2/16 Closed eu Foxes")
}

func TestAQuerySelectsAndOrdersGames(t *testing.T) {
	f := newFixture(t)
	f.listFourGames()
	for query, want := range map[string]string{
		"":                               "bravo Alpha Delta Charlie",
		"q=&region=&show=&sort=&other=1": "bravo Alpha Delta Charlie",
		"publisher=p_other":              "bravo Alpha Delta Charlie",
		"q=ALPHA":                        "Alpha",
		"q=+blood+gulch+":                "Alpha",
		"q=bloodgulch":                   "Alpha",
		"q=hang+%E2%80%99em":             "bravo",
		"q=swat":                         "bravo",
		"q=owls+ctf":                     "Alpha",
		"q=nothing":                      "",
		"region=NA+East":                 "bravo",
		"type=ctf":                       "Alpha Charlie",
		"type=coop":                      "",
		"dedicated=0":                    "Charlie",
		"network_version=39":             "bravo Alpha Delta",
		"show=players":                   "bravo Alpha Delta",
		"show=room":                      "Alpha Charlie",
		"show=room&show=public":          "Alpha",
		"sort=-players":                  "Charlie Delta Alpha bravo",
		"sort=name":                      "Alpha bravo Charlie Delta",
		"sort=-name":                     "Delta Charlie bravo Alpha",
		"sort=map":                       "Alpha bravo Delta Charlie",
		"sort=type":                      "Alpha Charlie bravo Delta",
		"sort=region":                    "Alpha Delta bravo Charlie",
		"sort=publisher":                 "Delta Charlie bravo Alpha",
		"page=9000000000000000000":       "bravo Alpha Delta Charlie",
	} {
		if got := strings.Join(names(f.page("/?"+query)), " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestNumbersInNamesSortByValue(t *testing.T) {
	f := newFixture(t)
	o, want := f.Approved(6), []string{"Gulch", "gulch #2", "Gulch #02 b", "Gulch #10", "Gulch #10 a", "Gulch a"}
	for i, name := range want {
		f.publish(o, fmt.Sprint(i), "", func(l *protocol.Listing) { l.Name = name })
	}
	f.Probe(true)
	if got := names(f.page("/?sort=name")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestABadQueryIsRefusedByItsKey(t *testing.T) {
	f := newFixture(t)
	for _, query := range []string{"q=" + strings.Repeat("a", 33), "region=%21", "network_version=x", "dedicated=2",
		"type=golf", "show=all", "sort=--name", "page=0", "page=x"} {
		key, _, _ := strings.Cut(query, "=")
		page := f.open("/?" + query).Want(http.StatusBadRequest)
		if !strings.Contains(page.HTML, ">"+key+" must be") {
			t.Errorf("%s: got %s", query, page.Text())
		}
	}
}

func TestTheFormAndTheHeadingsKeepTheVisitorsChoices(t *testing.T) {
	f := newFixture(t)
	f.listFourGames()
	f.wantElements("/?q=Alpha&show=room&sort=name&type=ctf",
		`[name=q][value=Alpha]`, `[value=room][checked]`, `[value=name][selected]`, `[value=ctf][selected]`,
		`[aria-sort=ascending] > a[href="/?q=Alpha&show=room&sort=-name&type=ctf"]`,
		`a[href="/?q=Alpha&show=room&type=ctf"][rel=nofollow]:contains(Players)`)
	// Even those that no game matches any more.
	f.wantElements("/?region=mars&network_version=7", `[value=mars][selected]`, `[value="7"][selected]`)
}

func TestTheEdgeIsToldOfEveryKeyThatTheListOffers(t *testing.T) {
	f := newFixture(t)
	f.listFourGames()
	f.listGames(51)
	offered := map[string]bool{}
	page := f.page("/")
	for _, control := range page.Find("input[name], select[name]").EachIter() {
		offered[control.AttrOr("name", "")] = true
	}
	for _, link := range page.Find("a[href]").EachIter() {
		for key := range page.Resolve(link.AttrOr("href", "")).Query() {
			offered[key] = true
		}
	}
	for _, path := range routes.Pages.Paths {
		if path.Matches("/") {
			for _, key := range path.Cache.Query {
				if !offered[key] {
					t.Errorf("the edge keys its cache on %s, which the page does not offer", key)
				}
				delete(offered, key)
			}
		}
	}
	if len(offered) > 0 {
		t.Errorf("the edge would drop %v", offered)
	}
}

func TestPagingReachesEveryGameOnceEvenPastTheListsCut(t *testing.T) {
	const size = protocol.MaxListEntries + 8
	f := newFixture(t)
	f.listGames(size)
	var seen []string
	for path := "/?sort=map"; path != ""; {
		page := f.page(path)
		seen = append(seen, names(page)...)
		path = page.Find("a[rel=next]").AttrOr("href", "")
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(seen))); len(seen) != size || len(distinct) != size {
		t.Errorf("saw %d rows of %d games, want %d", len(seen), len(distinct), size)
	}
	f.wantText("/?page=11", "Servers 520", "501–520 of 520", "Previous", "!Next")
}

func TestAnEmptyListAndAnEmptySearchEachSayWhatToDo(t *testing.T) {
	f := newFixture(t)
	f.wantText("/", "No servers are up right now", "Yours could be the first", "!Sort by")
	f.listFourGames()
	f.wantText("/?q=nothing", "0 of 4 servers", "No server matches", "Show every server")
	f.Clock.Advance(91 * time.Second)
	f.wantText("/", "No servers are up right now", "Players 0")
}

func TestOnlyAServerThatShouldHaveAnsweredIsUnconfirmed(t *testing.T) {
	for settings, want := range map[string]string{"LIST_UNREACHABLE=on": "Unconfirmed", "PROBE=off": "!Unconfirmed"} {
		f := newFixture(t, settings)
		f.publish(f.Approved(0), "main", "", func(*protocol.Listing) {})
		f.Probe(false)
		f.wantText("/", "Simulated main", want)
	}
}

func TestAPublishersPageHasItsOwnGamesAndItsStanding(t *testing.T) {
	f := newFixture(t)
	owls := f.listFourGames()
	path := "/publishers/" + string(owls.ID)
	f.wantText(path, "Night Owls A publisher since "+f.Now().UTC().Format("January 2006"), "Players 21 Servers 2")
	if got := names(f.page(path + "?sort=name")); !slices.Equal(got, []string{"Alpha", "bravo"}) {
		t.Errorf("got %v", got)
	}
	_, err := f.Registry.Suspend(t.Context(), mastertest.Admin, owls.ID, "", 0)
	f.Check(err)
	f.wantText(path, "This publisher is suspended", "!Alpha")
	f.wantText("/", "Charlie", "!Alpha")
}

func FuzzAnyQueryIsAPageOrARefusal(f *testing.F) {
	for _, seed := range []string{"", "q=%3Cx-y%3E&sort=-map&page=2", "show=room&show=room&type=king", "page=-1",
		"%zz;&&=", "q=%ff%00"} {
		f.Add(seed)
	}
	site := newFixture(f)
	site.listFourGames()
	f.Fuzz(func(t *testing.T, raw string) {
		values, _ := url.ParseQuery(raw)
		if w := site.get("/?" + values.Encode()); w.Code != http.StatusOK && w.Code != http.StatusBadRequest ||
			strings.Contains(w.Body.String(), "<x-y") {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

func BenchmarkTheListPageOf512Servers(b *testing.B) {
	f := newFixture(b)
	f.listGames(protocol.MaxListEntries)
	var size int
	for b.Loop() {
		size = f.get("/", "Accept-Encoding", "gzip").Body.Len()
	}
	b.ReportMetric(float64(size), "gzipped-bytes")
}
