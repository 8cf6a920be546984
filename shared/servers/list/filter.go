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
		(f.Region == "" || f.Region == e.Region) &&
		(f.Search == "" || has(e.Name) || has(e.Map) || has(e.Gametype) || has(e.Variant))
}

// Select returns the entries that f selects, cut to the list's length.
func (s *Snapshot) Select(f Filter) []protocol.Entry {
	selected := []protocol.Entry{}
	for i := 0; i < len(s.Entries) && len(selected) < protocol.MaxListEntries; i++ {
		if f.Selects(&s.Entries[i]) {
			selected = append(selected, s.Entries[i])
		}
	}
	return selected
}
