package netlist

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// Target is what an admin's rule is about: a system, or else a range.
type Target struct {
	System ASN
	Range  protocol.Range
}

// ParseTarget reads a system, an address, a CIDR range, or two addresses joined by a dash.
func ParseTarget(text string) (Target, error) {
	text = withoutPort(text)
	if system, err := parseSystem(text); err == nil {
		return Target{System: system}, nil
	}
	r, err := parseRange(text)
	switch {
	case errors.Is(err, errIgnored):
		return Target{}, protocol.BadField("target", "is IPv6, and a netlist holds only IPv4")
	case err != nil:
		return Target{}, protocol.BadField("target",
			"must be like 198.51.100.7, 198.51.100.0/24, 198.51.100.7-198.51.100.9 or AS64496")
	}
	return Target{Range: r}, nil
}

// withoutPort trims typed text, and takes the port off an address as the pages show it.
func withoutPort(text string) string {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddrPort(text); err == nil {
		return address.Addr().String()
	}
	return text
}

func (t Target) String() string {
	r := t.Range
	switch size := uint64(r.Size()); {
	case t.System != 0:
		return t.System.String()
	case size == 1:
		return r.First.String()
	case bits.OnesCount64(size) == 1 && uint64(r.First)%size == 0:
		return fmt.Sprintf("%s/%d", r.First, 32-bits.TrailingZeros64(size))
	}
	return r.First.String() + "-" + r.Last.String()
}

// MarshalText implements encoding.TextMarshaler.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Target) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTarget(string(text))
	return err
}
