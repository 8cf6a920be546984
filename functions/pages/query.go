package pages

import (
	"cmp"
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
	Typed string // the search, in the visitor's own case
	Type  string
	Show  []string
	Order order
	Page  int
}

// option is one choice of a menu, or a checkbox.
type option struct {
	Value, Label string
	Chosen       bool
}

type condition struct {
	option
	holds func(*game) bool
}

var conditions = []condition{
	{option{Value: "players", Label: "Has players"}, func(g *game) bool { return g.Players > 0 }},
	{option{Value: "room", Label: "Has room"}, func(g *game) bool { return g.Open && !g.Full() }},
	{option{Value: "public", Label: "No password"}, func(g *game) bool { return !g.Password }},
}

// parseQuery ignores empty values and unknown keys, as the JSON list does.
func parseQuery(values url.Values) (query, error) {
	q := query{Typed: strings.TrimSpace(values.Get("q")), Type: values.Get("type"), Page: 1}
	var err error
	if q.Filter, err = list.ParseFilter(values); err != nil {
		return q, err
	}
	if q.Type != "" && !slices.ContainsFunc(engines, func(o option) bool { return o.Value == q.Type }) {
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
	if q.Order, err = parseOrder(values.Get("sort")); err != nil {
		return q, err
	}
	if q.Page, err = strconv.Atoi(cmp.Or(values.Get("page"), "1")); err != nil || q.Page < 1 {
		return q, protocol.BadField("page", "must be a whole number from 1")
	}
	return q, nil
}

// Narrowed reports whether the query leaves any sort of game out.
func (q query) Narrowed() bool {
	return q.Typed != "" || q.Region != "" || q.NetworkVersion.Set || q.Dedicated.Set || q.Type != "" || len(q.Show) > 0
}

// selects looks for each word of the search apart, and in all that a row
// shows, where the JSON list has only the listing's own spellings.
func (q query) selects(e *protocol.Entry, g *game) bool {
	filter := q.Filter
	filter.Search = ""
	if !filter.Selects(e) || q.Type != "" && q.Type != engineOf(g.engine).Value {
		return false
	}
	for word := range strings.FieldsSeq(apostrophes.Replace(q.Search)) {
		if !strings.Contains(g.terms, word) {
			return false
		}
	}
	return !slices.ContainsFunc(conditions, func(c condition) bool { return slices.Contains(q.Show, c.Value) && !c.holds(g) })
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

// link returns path with the query, less its defaults, so that equal queries share a cached page.
func (q query) link(path string) string {
	values := url.Values{"show": slices.Sorted(slices.Values(q.Show))}
	add := func(key, value, usual string) {
		if value != usual {
			values.Set(key, value)
		}
	}
	add("q", q.Typed, "")
	add("region", q.Region, "")
	add("network_version", q.version(), "")
	add("dedicated", q.dedicated(), "")
	add("type", q.Type, "")
	add("sort", q.Order.String(), "")
	add("page", strconv.Itoa(q.Page), "1")
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}
