package netlist

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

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
