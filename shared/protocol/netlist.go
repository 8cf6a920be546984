package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
)

const (
	netlistMagic     = "OPCENET1\x01\x00\x00\x00"
	netlistHeader    = len(netlistMagic) + 8 + 8 + 4
	maxNetlistRanges = 1 << 20
	// MaxNetlistBytes is the largest netlist that a game server takes.
	MaxNetlistBytes = int64(netlistHeader + 8*maxNetlistRanges)
)

// IPv4 is an address as a number.
type IPv4 uint32

// IPv4Of returns a as a number, if it is an IPv4 address in either spelling.
func IPv4Of(a netip.Addr) (IPv4, bool) {
	a = a.Unmap()
	if !a.Is4() {
		return 0, false
	}
	raw := a.As4()
	return IPv4(binary.BigEndian.Uint32(raw[:])), true
}

// Addr returns the address.
func (a IPv4) Addr() netip.Addr {
	return netip.AddrFrom4([4]byte{byte(a >> 24), byte(a >> 16), byte(a >> 8), byte(a)})
}

func (a IPv4) String() string { return a.Addr().String() }

// Range is the addresses from First to Last, both included.
type Range struct{ First, Last IPv4 }

// Size returns the number of addresses in r.
func (r Range) Size() int64 { return int64(r.Last) - int64(r.First) + 1 }

// Contains reports whether a is in r.
func (r Range) Contains(a IPv4) bool { return r.First <= a && a <= r.Last }

// Precedes reports whether r ends before next begins, with an address between them.
func (r Range) Precedes(next Range) bool { return int64(r.Last)+1 < int64(next.First) }

// Netlist is the addresses at which a dedicated server asks players for a pass.
type Netlist struct {
	Built  int64
	Serial uint64
	Ranges []Range // each Precedes the next
}

// Bytes returns the body of GET /v1/netlist.
func (n Netlist) Bytes() []byte {
	body := append(make([]byte, 0, netlistHeader+8*len(n.Ranges)), netlistMagic...)
	body = binary.BigEndian.AppendUint64(body, uint64(n.Built))
	body = binary.BigEndian.AppendUint64(body, n.Serial)
	body = binary.BigEndian.AppendUint32(body, uint32(len(n.Ranges)))
	for _, r := range n.Ranges {
		body = binary.BigEndian.AppendUint32(body, uint32(r.First))
		body = binary.BigEndian.AppendUint32(body, uint32(r.Last))
	}
	return body
}

// ParseNetlist reads a body, and refuses what a game server would.
func ParseNetlist(body []byte) (Netlist, error) {
	fields, ok := bytes.CutPrefix(body, []byte(netlistMagic))
	if !ok || len(body) < netlistHeader {
		return Netlist{}, errors.New("the body is not a netlist of format 1")
	}
	count, pairs := binary.BigEndian.Uint32(fields[16:]), body[netlistHeader:]
	if count > maxNetlistRanges || len(pairs) != 8*int(count) {
		return Netlist{}, fmt.Errorf("a netlist of %d bytes can't hold the %d ranges that it claims", len(body), count)
	}
	n := Netlist{
		Built:  int64(binary.BigEndian.Uint64(fields)),
		Serial: binary.BigEndian.Uint64(fields[8:]),
		Ranges: make([]Range, count),
	}
	for i := range n.Ranges {
		r := Range{IPv4(binary.BigEndian.Uint32(pairs[8*i:])), IPv4(binary.BigEndian.Uint32(pairs[8*i+4:]))}
		if r.First > r.Last || i > 0 && !n.Ranges[i-1].Precedes(r) {
			return Netlist{}, fmt.Errorf("range %d of the netlist is backwards, out of order, or touches the one before", i+1)
		}
		n.Ranges[i] = r
	}
	return n, nil
}
