package pagetext

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/ast"
)

// headingIDs gives each heading of one page an id to link to. goldmark's own
// drops all that is not ASCII, which is the whole heading in many languages.
// It maps each id that is taken to the last number put after it.
type headingIDs map[string]int

// newHeadingIDs keeps clear of the layout's own id.
func newHeadingIDs() headingIDs { return headingIDs{"main": 0} }

// Generate implements parser.IDs.
func (ids headingIDs) Generate(heading []byte, _ ast.NodeKind) []byte {
	words := strings.FieldsFunc(strings.ToLower(string(heading)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number)
	})
	base := cmp.Or(strings.Join(words, "-"), "section")
	for id := base; ; id = fmt.Sprintf("%s-%d", base, ids[base]) {
		if _, taken := ids[id]; !taken {
			ids.Put([]byte(id))
			return []byte(id)
		}
		ids[base]++
	}
}

// Put implements parser.IDs.
func (ids headingIDs) Put(id []byte) { ids[string(id)] = 0 }
