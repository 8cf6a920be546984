package pages

import (
	"net/http"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type listPage struct {
	Table      table
	SearchForm searchForm
	Setup      setup
}

func (h *handler) list() pageFunc {
	view := html.Parse[listPage](h.mux, templates, "templates/list.html", "templates/table.html", "templates/setup.html")
	return h.perSnapshot(func(r *http.Request, snapshot *list.Snapshot) (*api.Body, error) {
		q, err := parseQuery(r.URL.Query())
		if err != nil {
			return nil, err
		}
		setup, err := h.setup(r.Context())
		if err != nil {
			return nil, err
		}
		page := html.Page{
			Title: "Live servers", Section: "/",
			Description: "The OpenCE games that are running now, with their maps, modes and players.",
		}
		return view.Public(page, listPage{
			Table:      h.newTable(snapshot, snapshot.Entries, q, "/"),
			SearchForm: newSearchForm(snapshot.Entries, q), Setup: setup,
		})
	})
}

// pageSize keeps a refresh small, and a phone's scroll short.
const pageSize = 50

// table is one page of the games that a query selects.
type table struct {
	Query  query
	Listed int    // all games, selected or not
	Totals totals // of those whose numbers can be true
	Time   time.Time
	Path   string

	Games          []*game
	Matches        int
	First, Last    int // the numbers of the page's first and last match, from 1
	Pages          int
	Previous, Next string

	MixedVersions bool
	Probing       bool
	OnePublisher  bool
}

type totals struct{ Servers, Players, InProgress, Publishers int }

func (t *totals) add(g *game) {
	t.Servers++
	t.Players += g.Players
	if g.InProgress {
		t.InProgress++
	}
}

func (h *handler) newTable(snapshot *list.Snapshot, entries []protocol.Entry, q query, path string) table {
	t := table{Listed: len(entries), Time: snapshot.Time.UTC(), Path: h.mux.URL(path), Probing: h.settings.Probe}
	publishers := map[protocol.PublisherID]bool{}
	var matches []*game
	for i := range entries {
		g := newGame(&entries[i])
		g.Doubt = snapshot.Doubt(g.ID)
		if g.Doubt == "" {
			publishers[g.Publisher.ID] = true
			t.Totals.add(&g)
		}
		t.MixedVersions = t.MixedVersions || g.NetworkVersion != entries[0].NetworkVersion
		if q.selects(&entries[i], &g) {
			matches = append(matches, &g)
		}
	}
	t.Totals.Publishers = len(publishers)
	slices.SortFunc(matches, q.Order.compare)

	// The list may have shrunk since the link was made, so a page past the end shows the last one.
	t.Matches, t.Pages = len(matches), max(1, (len(matches)+pageSize-1)/pageSize)
	q.Page = min(q.Page, t.Pages)
	t.Query, t.First, t.Last = q, (q.Page-1)*pageSize+1, min(q.Page*pageSize, len(matches))
	t.Games = matches[t.First-1 : t.Last]
	t.Previous, t.Next = t.pageLink(q.Page-1), t.pageLink(q.Page+1)
	return t
}

func (t table) pageLink(page int) string {
	if page < 1 || page > t.Pages {
		return ""
	}
	t.Query.Page = page
	return t.Query.link(t.Path)
}

// heading is the top of a column: a link that sorts by it.
type heading struct{ Label, Link, Direction string }

// Heading returns a column's heading. Following it again reverses the order.
func (t table) Heading(key string) (heading, error) {
	by, err := parseOrder(key)
	h, q := heading{Label: columns[by.column].label}, t.Query
	if q.Order.column == by.column {
		h.Direction, by.reversed = q.Order.direction(), !q.Order.reversed
	}
	q.Order, q.Page = by, 1
	h.Link = q.link(t.Path)
	return h, err
}
