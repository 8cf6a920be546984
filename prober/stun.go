package prober

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/opence-serverless/master/shared/protocol"
)

// A STUN message (RFC 8489) begins with two bytes of type, two of length, a fixed
// cookie, and an id that the answer repeats. The prober needs nothing after those.
const (
	bindingRequest = "\x00\x01\x00\x00\x21\x12\xa4\x42"
	bindingSuccess = "\x01\x01"
	stunHeaderSize = 20
)

// stunRequest is the last request that was sent to the STUN servers.
type stunRequest struct{ last atomic.Pointer[[]byte] }

// renew returns a request with a new id.
func (s *stunRequest) renew() []byte {
	packet := make([]byte, stunHeaderSize)
	rand.Read(packet[copy(packet, bindingRequest):])
	s.last.Store(&packet)
	return packet
}

// answeredBy reports whether a packet is an answer to the request.
func (s *stunRequest) answeredBy(packet []byte) bool {
	request := s.last.Load()
	return request != nil && len(packet) >= stunHeaderSize && string(packet[:2]) == bindingSuccess &&
		bytes.Equal(packet[4:stunHeaderSize], (*request)[4:])
}

// stunServersFor returns the STUN servers that may settle a round. A lone server on a private network
// gets only those on such a network too, so that a master with no internet can still fail it.
func (p *Prober) stunServersFor(r *Round) []string {
	if r.Job.Global() || len(r.Witnesses) > 0 {
		return p.STUN
	}
	return slices.DeleteFunc(slices.Clone(p.STUN), func(server string) bool {
		address, _ := netip.ParseAddrPort(server) // a name gives the zero address
		return !protocol.Private(address.Addr())
	})
}

// askSTUN sends each server one request, from the socket that probes use, and returns at once.
// A server that can't be looked up or sent to is like one that doesn't answer.
func (p *Prober) askSTUN(ctx context.Context, servers []string) {
	request := p.stun.renew()
	for _, server := range servers {
		p.running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, attemptEvery)
			defer cancel()
			host, portText, _ := net.SplitHostPort(server) // config has checked it
			port, _ := strconv.ParseUint(portText, 10, 16)
			found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", host) // games answer only over IPv4
			if len(found) > 0 {
				_, _ = p.Socket.WriteToUDPAddrPort(request, netip.AddrPortFrom(found[0].Unmap(), uint16(port)))
			}
		})
	}
}
