package pages

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
)

// query is what a visitor asks of the list. Its keys are those in routes.Pages.
type query struct {
	list.Filter
	SearchText string // the search, in the visitor's own case
	Type       string
	Show       []string
	Order      order
	Page       int
}

// option is one choice of a menu, or a checkbox.
type option struct {
	Value, Label string
	Chosen       bool
}

type condition struct {
	option
	matches func(*liveGame) bool
}

var conditions = []condition{
	{option{Value: "players", Label: "Has players"}, func(g *liveGame) bool { return g.Players > 0 }},
	{option{Value: "room", Label: "Has room"}, (*liveGame).HasRoom},
	{option{Value: "public", Label: "No password"}, func(g *liveGame) bool { return !g.Password }},
}

// parseQuery ignores empty values and unknown keys, as the JSON list does.
func parseQuery(values url.Values) (query, error) {
	q := query{SearchText: strings.TrimSpace(values.Get("q")), Type: values.Get("type"), Page: 1}
	values.Del("publisher") // the JSON list's key: here a publisher has a page of its own
	var err error
	q.Filter, err = list.ParseFilter(values)
	if err != nil {
		return q, err
	}
	if q.Type != "" && engineNamed(q.Type) == (protocol.Engine{}) {
		return q, protocol.BadField("type", "must be coop, ctf, slayer, oddball, king or race")
	}
	for _, name := range values["show"] {
		if name == "" || slices.Contains(q.Show, name) {
			continue
		}
		if !slices.ContainsFunc(conditions, func(c condition) bool { return c.Value == name }) {
			return q, protocol.BadField("show", "must be players, room or public")
		}
		q.Show = append(q.Show, name)
	}
	q.Order, err = parseOrder(values.Get("sort"))
	if err != nil {
		return q, err
	}
	q.Page, err = strconv.Atoi(cmp.Or(values.Get("page"), "1"))
	if err != nil || q.Page < 1 {
		return q, protocol.BadField("page", "must be a whole number from 1")
	}
	return q, nil
}

// Filtered reports whether the query has a search or a filter.
func (q query) Filtered() bool {
	return q.SearchText != "" || q.Region != "" || q.NetworkVersion.Set || q.Dedicated.Set || q.Type != "" || len(q.Show) > 0
}

// selects reports whether a game matches the query.
func (q query) selects(e *protocol.Entry, g *liveGame) bool {
	filter := q.Filter
	filter.Search = ""
	if !filter.Selects(e) || q.Type != "" && q.Type != protocol.EngineOf(e.Engine).Name {
		return false
	}
	return q.finds(g.searchText) && !slices.ContainsFunc(conditions, func(c condition) bool {
		return slices.Contains(q.Show, c.Value) && !c.matches(g)
	})
}

// finds reports whether a game matches the search. Unlike the JSON list, it looks for each
// term separately, and in all that the row shows, such as the map's title.
func (q query) finds(searchText string) bool {
	for term := range strings.FieldsSeq(apostrophes.Replace(q.Search)) {
		if !strings.Contains(searchText, term) {
			return false
		}
	}
	return true
}

// A phone's keyboard types curly apostrophes, and the game's names are ASCII.
var apostrophes = strings.NewReplacer("‘", "'", "’", "'")

func (q query) version() string {
	if !q.NetworkVersion.Set {
		return ""
	}
	return strconv.Itoa(int(q.NetworkVersion.Value))
}

func (q query) dedicated() string {
	switch {
	case !q.Dedicated.Set:
		return ""
	case q.Dedicated.Value:
		return "1"
	}
	return "0"
}

// link returns path with the query, without default values, so that equal queries share a cached page.
func (q query) link(path string) string {
	values := url.Values{
		"q": {q.SearchText}, "region": {q.Region}, "network_version": {q.version()}, "dedicated": {q.dedicated()},
		"type": {q.Type}, "sort": {q.Order.String()}, "show": slices.Sorted(slices.Values(q.Show)),
	}
	maps.DeleteFunc(values, func(_ string, value []string) bool { return slices.Contains(value, "") })
	if q.Page > 1 {
		values.Set("page", strconv.Itoa(q.Page))
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}
