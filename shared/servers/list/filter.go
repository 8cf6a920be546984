package list

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
)

// MaxSearch is the most characters in a search.
const MaxSearch = 32

// Filter selects entries. The zero Filter selects all, and equal filters select the same.
type Filter struct {
	NetworkVersion Optional[uint16]
	Dedicated      Optional[bool]
	Region         string
	Publisher      protocol.PublisherID
	Search         string // in lower case
}

// Optional is a value that may be unset.
type Optional[T comparable] struct {
	Value T
	Set   bool
}

func (o Optional[T]) allows(value T) bool { return !o.Set || o.Value == value }

// ParseFilter reads the list's query. It ignores empty values and unknown keys.
func ParseFilter(query url.Values) (Filter, error) {
	var f Filter
	if text := query.Get("network_version"); text != "" {
		version, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return f, protocol.BadField("network_version", "must be a whole number from 0 to 65535")
		}
		f.NetworkVersion = Optional[uint16]{Value: uint16(version), Set: true}
	}
	if text := query.Get("dedicated"); text != "" {
		if text != "0" && text != "1" {
			return f, protocol.BadField("dedicated", "must be 1 or 0")
		}
		f.Dedicated = Optional[bool]{Value: text == "1", Set: true}
	}
	var valid bool
	f.Region, valid = protocol.ParseRegion(query.Get("region"))
	if !valid {
		return f, protocol.BadField("region", "must be up to 16 letters, digits and dashes")
	}
	f.Publisher = protocol.PublisherID(query.Get("publisher"))
	if f.Publisher != "" && !f.Publisher.Valid() {
		return f, protocol.BadField("publisher", "must be a publisher's id, which begins with p_")
	}
	f.Search = strings.ToLower(query.Get("q"))
	if utf8.RuneCountInString(f.Search) > MaxSearch {
		return f, protocol.BadField("q", "must be %d characters at most", MaxSearch)
	}
	return f, nil
}

// Selects reports whether e passes the filter.
func (f Filter) Selects(e *protocol.Entry) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), f.Search) }
	return f.NetworkVersion.allows(e.NetworkVersion) && f.Dedicated.allows(e.Dedicated) &&
		(f.Region == "" || f.Region == e.Region) && (f.Publisher == "" || f.Publisher == e.Publisher.ID) &&
		(f.Search == "" || has(e.Name) || has(e.Map) || has(e.Gametype) || has(e.Variant))
}

// Select returns the entries that f selects, in the list's order, cut to the list's length.
// Those whose numbers can't be true are the first to be cut.
func (s *Snapshot) Select(f Filter) []protocol.Entry {
	var matches []*protocol.Entry
	believed := 0
	for i := range s.Entries {
		if e := &s.Entries[i]; f.Selects(e) {
			matches = append(matches, e)
			if s.Doubt(e.ID) == "" {
				believed++
			}
		}
	}
	selected := make([]protocol.Entry, 0, min(len(matches), protocol.MaxListEntries))
	spare := protocol.MaxListEntries - believed
	for _, e := range matches {
		if s.Doubt(e.ID) != "" {
			spare--
			if spare < 0 {
				continue
			}
		}
		if len(selected) < protocol.MaxListEntries {
			selected = append(selected, *e)
		}
	}
	return selected
}
