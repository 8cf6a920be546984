package admin

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
)

const (
	pageSize  = 50
	maxSearch = 100 // characters
	maxCursor = 64  // bytes
)

// search is what a listing's query asks for.
type search struct {
	Text   string // q
	Show   string // one of the listing's own filters, or "" for all
	Cursor string // from: where in the store to go on from
	page   int
}

// parseSearch reads a listing's query. filters are the values that show may have.
func parseSearch(query url.Values, filters ...string) (search, error) {
	s := search{Text: strings.TrimSpace(query.Get("q")), Show: query.Get("show"), Cursor: query.Get("from"), page: 1}
	if text := query.Get("page"); text != "" {
		var err error
		if s.page, err = strconv.Atoi(text); err != nil || s.page < 1 {
			return s, protocol.Refuse(protocol.CodeSchema, "the page number must be a whole number, from 1")
		}
	}
	switch {
	case !utf8.ValidString(s.Text) || utf8.RuneCountInString(s.Text) > maxSearch:
		return s, protocol.Refuse(protocol.CodeSchema, "a search may be text of %d characters at most", maxSearch)
	case s.Show != "" && !slices.Contains(filters, s.Show):
		return s, protocol.Refuse(protocol.CodeSchema, "this page has no filter %q", protocol.Sanitize(s.Show, 20))
	case len(s.Cursor) > maxCursor || !protocol.Printable(s.Cursor):
		return s, protocol.Refuse(protocol.CodeSchema, `the "from" in this address is not one that these pages gave`)
	}
	return s, nil
}

// finds reports whether the search's text is in any of the fields, in any case.
func (s search) finds(fields ...string) bool {
	text := strings.ToLower(s.Text)
	return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), text) })
}

// link returns the search as a relative URL.
func (s search) link() string {
	query := url.Values{"q": {s.Text}, "show": {s.Show}, "from": {s.Cursor}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if s.page > 1 {
		query.Set("page", strconv.Itoa(s.page))
	}
	return "?" + query.Encode()
}

// listing is one page of the rows that a search found.
type listing[T any] struct {
	Search             search
	Filters            []string
	Rows               []T
	First, Last, Total int
	Previous, Next     string // links
	Beyond             string // the link to the store's next batch, if the rows are from one of several
}

// paginate returns the page of rows that s asks for, or the last if there are fewer now.
func paginate[T any](s search, rows []T, filters ...string) listing[T] {
	pages := max(1, (len(rows)+pageSize-1)/pageSize)
	s.page = min(s.page, pages)
	start, end := (s.page-1)*pageSize, min(s.page*pageSize, len(rows))
	l := listing[T]{Search: s, Filters: filters, Rows: rows[start:end], First: start + 1, Last: end, Total: len(rows)}
	if s.page > 1 {
		l.Previous = search{s.Text, s.Show, s.Cursor, s.page - 1}.link()
	}
	if s.page < pages {
		l.Next = search{s.Text, s.Show, s.Cursor, s.page + 1}.link()
	}
	return l
}

// from returns the link that goes on with the search from a cursor, or "" for none.
func (s search) from(cursor string) string {
	if cursor == "" {
		return ""
	}
	return search{Text: s.Text, Show: s.Show, Cursor: cursor}.link()
}
