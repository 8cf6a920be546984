package pages

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/opence-serverless/master/shared/protocol"
)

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

// compare breaks every tie, so that rows keep their places between refreshes and pages.
func (o order) compare(a, b *game) int {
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

// compareText ignores case, puts "#2" before "#10", and puts what is missing last. Names are ASCII.
func compareText(a, b string) int {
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

func leadingDigits(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsDigit))]
}
