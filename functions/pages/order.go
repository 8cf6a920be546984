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
	text       func(*liveGame) string // nil for the number of players, which sorts from high to low
}

var columns = []column{
	{"players", "Players", nil},
	{"name", "Server", func(g *liveGame) string { return g.Name }},
	{"map", "Map", func(g *liveGame) string { return g.Map }},
	{"type", "Game type", func(g *liveGame) string { return g.Type }},
	{"region", "Region", func(g *liveGame) string { return g.Region }},
	{"publisher", "Publisher", func(g *liveGame) string { return g.Publisher.Name }},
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
func (o order) compare(a, b *liveGame) int {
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
			result = cmp.Compare(unicode.ToLower(rune(a[0])), unicode.ToLower(rune(b[0])))
			a, b = a[1:], b[1:]
		} else {
			result = compareNumbers(x, y)
			a, b = a[len(x):], b[len(y):]
		}
		if result != 0 {
			return result
		}
	}
	return cmp.Compare(len(a), len(b))
}

// compareNumbers compares runs of digits, which may be too long for an integer.
func compareNumbers(x, y string) int {
	x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
}

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func leadingDigits(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, unicode.IsDigit))]
}
