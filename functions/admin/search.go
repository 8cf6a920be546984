package admin

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/index"
)

const (
	pageSize  = 50
	maxSearch = 100 // characters
	maxCursor = 64  // bytes
)

// search is what the query of a page with a table asks for.
type search struct {
	Text   string // q
	Show   string // one of the page's filters, or "" for all
	Cursor string // from: where in the store the search starts
	After  string // after: where in an index the page starts
	page   int

	Since, Until string // only the audit trail has these
}

// parseSearch reads a search from a query. filters are the values that show may have.
func parseSearch(query url.Values, filters ...string) (search, error) {
	s := search{
		Text: strings.TrimSpace(query.Get("q")), Show: query.Get("show"), Cursor: query.Get("from"), After: query.Get("after"),
		page: 1,
	}
	if text := query.Get("page"); text != "" {
		var err error
		s.page, err = strconv.Atoi(text)
		if err != nil || s.page < 1 {
			return s, protocol.Refuse(protocol.CodeSchema, "the page number must be a whole number, from 1")
		}
	}
	switch {
	case !utf8.ValidString(s.Text) || utf8.RuneCountInString(s.Text) > maxSearch:
		return s, protocol.Refuse(protocol.CodeSchema, "a search may be text of %d characters at most", maxSearch)
	case s.Show != "" && !slices.Contains(filters, s.Show):
		return s, protocol.Refuse(protocol.CodeSchema, "this page has no filter %q", protocol.Sanitize(s.Show, 20))
	case len(s.Cursor) > maxCursor || !protocol.Printable(s.Cursor):
		return s, protocol.Refuse(protocol.CodeSchema,
			`the "from" in this address is not valid: start again from the first page`)
	case len(s.After) > index.MaxEntry || !protocol.Printable(s.After):
		return s, protocol.Refuse(protocol.CodeSchema,
			`the "after" in this address is not valid: start again from the first page`)
	}
	return s, nil
}

// matches reports whether the search's text is in any of the fields, in any case.
func (s search) matches(fields ...string) bool {
	text := strings.ToLower(s.Text)
	return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), text) })
}

// Narrowed reports whether the search leaves anything out, so that finding no rows doesn't mean that there are none.
func (s search) Narrowed() bool { return s.Text+s.Show+s.Cursor+s.After != "" }

// link returns the search as a relative URL.
func (s search) link() string {
	query := url.Values{
		"q": {s.Text}, "show": {s.Show}, "from": {s.Cursor}, "after": {s.After}, "since": {s.Since}, "until": {s.Until},
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if s.page > 1 {
		query.Set("page", strconv.Itoa(s.page))
	}
	return "?" + query.Encode()
}

// Query returns the search for the end of a row's link, or "" if it asks for nothing.
func (s search) Query() string { return strings.TrimSuffix(s.link(), "?") }

// results is one page of the rows that a search found.
type results[T any] struct {
	Search                search
	Filters               []string
	Rows                  []T
	First, Last, Total    int    // 0 if the rows were not counted
	Start, Previous, Next string // links
	NextBatch             string // the link to the store's next batch, if the rows are from one of several
	FullSearch            string // the link to the first batch, if the rows are only the closest matches
}

// paginate returns the page of rows that s asks for, or the last if there are fewer now.
func paginate[T any](s search, rows []T, filters ...string) results[T] {
	pages := max(1, (len(rows)+pageSize-1)/pageSize)
	s.page = min(s.page, pages)
	start, end := (s.page-1)*pageSize, min(s.page*pageSize, len(rows))
	l := results[T]{Search: s, Filters: filters, Rows: rows[start:end], First: start + 1, Last: end, Total: len(rows)}
	if s.page > 1 {
		l.Previous = s.pageLink(s.page - 1)
	}
	if s.page < pages {
		l.Next = s.pageLink(s.page + 1)
	}
	return l
}

func (s search) pageLink(page int) string {
	s.page = page
	return s.link()
}

// linkFrom returns the link that continues the search from a cursor, or "" for none.
func (s search) linkFrom(cursor string) string {
	if cursor == "" {
		return ""
	}
	s.Cursor, s.After, s.page = cursor, "", 1
	return s.link()
}

// paginateBatch is paginate for the rows of one batch. next is the cursor of the batch after it, if there is one.
func paginateBatch[T any](s search, rows []T, next string, filters ...string) results[T] {
	l := paginate(s, rows, filters...)
	l.NextBatch = s.linkFrom(next)
	return l
}

// wantsClosest reports whether a large master should first try its index for the search's text.
func (s search) wantsClosest() bool { return s.Text != "" && s.Cursor == "" }

// paginateClosest is paginate for the rows that an index has found for a text.
func paginateClosest[T any](s search, rows []T, filters ...string) results[T] {
	const beforeEveryID = "-"
	l := paginate(s, rows, filters...)
	l.FullSearch = s.linkFrom(beforeEveryID)
	return l
}

// wantsIndexPage reports whether the page is to come from an index. Paging that began in one always goes on in its order.
func (s search) wantsIndexPage(indexed bool) bool {
	return s.Text == "" && s.Cursor == "" && (indexed || s.After != "")
}

// indexPage returns one page of an index's rows, which are not counted.
func indexPage[T any](s search, rows []T, next string, filters ...string) results[T] {
	l := results[T]{Search: s, Filters: filters, Rows: rows}
	if s.After != "" {
		l.Start = search{Show: s.Show}.link()
	}
	if next != "" {
		l.Next = search{Show: s.Show, After: next}.link()
	}
	return l
}
