package pages

import (
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
)

// pageSize keeps a refresh small, and a phone's scroll short.
const pageSize = 50

// table is one page of the games that a query selects.
type table struct {
	Query  query
	Listed int    // all games, selected or not
	Totals totals // of those whose numbers can be true
	Time   time.Time
	Path   string

	Games          []*liveGame
	Matches        int
	First, Last    int // the numbers of the page's first and last match, from 1
	Pages          int
	Previous, Next string

	MixedVersions bool
	Probing       bool
	OnePublisher  bool
}

type totals struct{ Servers, Players, InProgress, Publishers int }

func (t *totals) add(g *liveGame) {
	t.Servers++
	t.Players += g.Players
	if g.InProgress {
		t.InProgress++
	}
}

func (h *handler) newTable(snapshot *list.Snapshot, entries []protocol.Entry, q query, path string) table {
	t := table{Listed: len(entries), Time: snapshot.Time.UTC(), Path: h.mux.URL(path), Probing: h.settings.Probe}
	publishers := map[protocol.PublisherID]bool{}
	var matches []*liveGame
	for i := range entries {
		g := newLiveGame(&entries[i])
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
	t.Pages = max(1, (len(matches)+pageSize-1)/pageSize)
	q.Page = min(q.Page, t.Pages)
	t.Query, t.Matches = q, len(matches)
	t.First, t.Last = (q.Page-1)*pageSize+1, min(q.Page*pageSize, len(matches))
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
