package pages

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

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
	matches func(*game) bool
}

var conditions = []condition{
	{option{Value: "players", Label: "Has players"}, func(g *game) bool { return g.Players > 0 }},
	{option{Value: "room", Label: "Has room"}, func(g *game) bool { return g.Open && !g.Full() }},
	{option{Value: "public", Label: "No password"}, func(g *game) bool { return !g.Password }},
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

// selects reports whether a game matches the query. Unlike the JSON list, it looks for each
// search term separately, and in all that the row shows, such as the map's title.
func (q query) selects(e *protocol.Entry, g *game) bool {
	filter := q.Filter
	filter.Search = ""
	if !filter.Selects(e) || q.Type != "" && q.Type != protocol.EngineOf(e.Engine).Name {
		return false
	}
	for term := range strings.FieldsSeq(apostrophes.Replace(q.Search)) {
		if !strings.Contains(g.searchText, term) {
			return false
		}
	}
	return !slices.ContainsFunc(conditions, func(c condition) bool {
		return slices.Contains(q.Show, c.Value) && !c.matches(g)
	})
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

// column is something that the list can be sorted by.
type column struct {
	key, label string
	text       func(*game) string // nil for the number of players, which sorts from high to low
}

var columns = []column{
	{"players", "Players", nil},
	{"name", "Server", func(g *game) string { return g.Name }},
	{"map", "Map", func(g *game) string { return g.Map }},
	{"type", "Game type", func(g *game) string { return g.Type }},
	{"region", "Region", func(g *game) string { return g.Region }},
	{"publisher", "Publisher", func(g *game) string { return g.Publisher.Name }},
}

// order is a sorting of the list. The zero order has the busiest games first.
type order struct {
	column   int
	reversed bool
}

func parseOrder(text string) (order, error) {
	key, reversed := strings.CutPrefix(cmp.Or(text, columns[0].key), "-")
	column := slices.IndexFunc(columns, func(c column) bool { return c.key == key })
	if column < 0 {
		return order{}, protocol.BadField("sort",
			"must be players, name, map, type, region or publisher, after a - to reverse it")
	}
	return order{column: column, reversed: reversed}, nil
}

// String returns the order as the query has it.
func (o order) String() string {
	switch {
	case o == order{}:
		return ""
	case o.reversed:
		return "-" + columns[o.column].key
	}
	return columns[o.column].key
}

// direction returns the order's value for aria-sort.
func (o order) direction() string {
	if byPlayers := columns[o.column].text == nil; byPlayers != o.reversed {
		return "descending"
	}
	return "ascending"
}

func (o order) label() string {
	switch c := columns[o.column]; {
	case c.text == nil && o.reversed:
		return "Fewest players"
	case c.text == nil:
		return "Most players"
	case o.reversed:
		return c.label + ", Z to A"
	default:
		return c.label
	}
}

// compare puts impossible numbers last in any order. It breaks every tie,
// so that rows keep their places between refreshes and pages.
func (o order) compare(a, b *game) int {
	switch {
	case a.Doubt == "" && b.Doubt != "":
		return -1
	case a.Doubt != "" && b.Doubt == "":
		return 1
	}
	busiest := cmp.Compare(b.Players, a.Players)
	first := busiest
	if text := columns[o.column].text; text != nil {
		first = compareText(text(a), text(b))
	}
	if o.reversed {
		first = -first
	}
	if result := cmp.Or(first, busiest); result != 0 {
		return result
	}
	return cmp.Or(compareText(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
}

// compareText ignores case and leading punctuation, puts "#2" before "#10", and puts
// what is missing last. Names are ASCII.
func compareText(a, b string) int {
	a, b = strings.TrimLeftFunc(a, isPunctuation), strings.TrimLeftFunc(b, isPunctuation)
	if a == "" || b == "" {
		return cmp.Compare(len(b), len(a))
	}
	for a != "" && b != "" {
		x, y := leadingDigits(a), leadingDigits(b)
		var result int
		if x == "" || y == "" {
			result, a, b = cmp.Compare(unicode.ToLower(rune(a[0])), unicode.ToLower(rune(b[0]))), a[1:], b[1:]
		} else {
			a, b, x, y = a[len(x):], b[len(y):], strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
			result = cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		}
		if result != 0 {
			return result
		}
	}
	return cmp.Compare(len(a), len(b))
}

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func leadingDigits(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsDigit))]
}
