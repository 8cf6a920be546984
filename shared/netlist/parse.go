package netlist

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// Form is what a source's lines hold.
type Form string

// The forms.
const (
	Systems Form = "systems" // AS123
	Table   Form = "table"   // first address, last address, system, and more that is ignored
	Ranges  Form = "ranges"  // an address or a CIDR range
)

// The limits of one source. The table, which is the largest, has half a million lines in 30 MB.
const (
	maxLines     = 2_000_000
	maxLineBytes = 16 << 10
)

// parsed is the content of a source.
type parsed struct {
	entries []entry
	skipped int // lines that could not be read
}

// parse reads a source to its end. People edit some by hand, so it skips a bad
// line; but it refuses a text of mostly bad lines, which is probably not the list at all.
func (f Form) parse(r io.Reader) (parsed, error) {
	var p parsed
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	firstBad := 0
	for n := 1; lines.Scan(); n++ {
		if n > maxLines {
			return parsed{}, fmt.Errorf("it has over %d lines", maxLines)
		}
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if line[0] == '<' && len(p.entries) == 0 {
			return parsed{}, errors.New("it is a web page, not a list")
		}
		switch e, err := f.parseLine(line); {
		case err == nil:
			p.entries = append(p.entries, e)
		case errors.Is(err, errUnreadable):
			p.skipped++
			firstBad = cmp.Or(firstBad, n)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return parsed{}, fmt.Errorf("it has a line of over %d bytes", maxLineBytes)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return parsed{}, errTruncated
	case err != nil:
		return parsed{}, err
	case p.skipped > len(p.entries):
		return parsed{}, fmt.Errorf("most of its lines can't be read, from line %d on: is it a list of that form?", firstBad)
	case len(p.entries) == 0:
		return parsed{}, errors.New("it is empty")
	}
	return p, nil
}

func (f Form) parseLine(line string) (e entry, err error) {
	switch fields := strings.Fields(line); {
	case f == Systems:
		e.system, err = parseSystem(fields[0])
	case f == Ranges:
		e.Range, err = parseRange(line)
	case len(fields) < 3:
		err = errUnreadable
	default:
		e.Range, err = parseEnds(fields[0], fields[1])
		if err == nil {
			e.system, err = parseSystem(fields[2])
		}
	}
	return e, err
}

// ASN is the number of an autonomous system. None is 0.
type ASN uint32

func (n ASN) String() string { return "AS" + strconv.FormatUint(uint64(n), 10) }

// entry is a line of a source: a range, a system, or in the table, a system's range.
type entry struct {
	protocol.Range
	system ASN
}

var (
	errUnreadable = errors.New("unreadable")
	// errIgnored marks a line that is well formed but not needed: IPv6, or unrouted.
	errIgnored = errors.New("ignored")
)

// parseSystem reads "AS123", in any case, or the bare number.
func parseSystem(text string) (ASN, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToUpper(text), "AS"), 10, 32)
	switch {
	case err != nil:
		return 0, errUnreadable
	case n == 0:
		return 0, errIgnored
	}
	return ASN(n), nil
}

// parseRange reads an address, a CIDR range, or two addresses joined by a dash.
func parseRange(text string) (protocol.Range, error) {
	if !strings.Contains(text, "/") {
		first, last, two := strings.Cut(text, "-")
		if !two {
			last = first
		}
		return parseEnds(strings.TrimSpace(first), strings.TrimSpace(last))
	}
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return protocol.Range{}, errUnreadable
	case !prefix.Addr().Is4():
		return protocol.Range{}, errIgnored
	}
	return rangeOf(prefix), nil
}

func parseEnds(firstText, lastText string) (protocol.Range, error) {
	first, firstErr := netip.ParseAddr(firstText)
	last, lastErr := netip.ParseAddr(lastText)
	from, firstIs4 := protocol.IPv4Of(first)
	to, lastIs4 := protocol.IPv4Of(last)
	switch {
	case firstErr != nil || lastErr != nil || firstIs4 != lastIs4 || from > to:
		return protocol.Range{}, errUnreadable
	case !firstIs4:
		return protocol.Range{}, errIgnored
	}
	return protocol.Range{First: from, Last: to}, nil
}

func rangeOf(prefix netip.Prefix) protocol.Range {
	first, _ := protocol.IPv4Of(prefix.Masked().Addr())
	return protocol.Range{First: first, Last: first | ^protocol.IPv4(0)>>prefix.Bits()}
}
