package api

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Caller is who sent a request, as the Router or the Lambda adapter found it.
type Caller struct {
	Address netip.Addr
	Secure  bool   // by HTTPS, or straight from loopback
	Relayed bool   // Address is a proxy's, and the caller's own is not known
	Path    string // as it was sent, and so as it was signed
	// Arrived is set when the request may have come long before its handler runs, as across a cold start.
	Arrived time.Time

	missingHeader string // a header that a trusted proxy should have sent
	trustedProxy  bool   // Address is that of a trusted proxy
	perhapsLocal  bool   // the trusted proxy is on this machine, so the caller may be another program here
}

type callerKey struct{}

// WithCaller returns r with its caller.
func WithCaller(r *http.Request, c Caller) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), callerKey{}, c))
}

// CallerOf returns r's caller. If none was set, it is the zero Caller, which has no privileges.
func CallerOf(r *http.Request) Caller {
	c, _ := r.Context().Value(callerKey{}).(Caller)
	return c
}

// Source returns the address of a publisher. It is unspecified in place of a trusted proxy's own.
func (c Caller) Source() netip.Addr {
	if c.trustedProxy {
		return netip.IPv4Unspecified()
	}
	return c.Address
}

// Origin returns the kind of address that the request came from.
func (c Caller) Origin() protocol.Origin {
	switch {
	case c.Relayed && !c.perhapsLocal:
		return protocol.FromProxy
	case c.Address.IsLoopback():
		return protocol.FromLoopback
	case protocol.Global(c.Address):
		return protocol.FromPublic
	}
	return protocol.FromPrivate
}

// RequireTLS refuses plain HTTP from beyond loopback.
func (c Caller) RequireTLS() error {
	switch {
	case c.Secure:
		return nil
	case c.missingHeader != "":
		return protocol.Refuse(protocol.CodeTLSRequired, "the master's proxy must send %s, and did not", c.missingHeader)
	case c.Relayed:
		return protocol.Refuse(protocol.CodeTLSRequired,
			"the request came through a proxy that the master's MASTER_TRUSTED_PROXIES does not name")
	}
	return protocol.Refuse(protocol.CodeTLSRequired, "this request needs HTTPS: use the master's https:// URL")
}

// proxyHeaders show that a request came through a proxy.
var proxyHeaders = []string{"X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "Forwarded", "X-Real-Ip", "Via"}

// FromSocket returns the caller of a request that came straight to this
// process, or through one of the trusted proxies.
func FromSocket(r *http.Request, proxies []netip.Prefix) Caller {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // the zero address has no privileges
	c := Caller{Address: peer.Addr().Unmap(), Secure: r.TLS != nil, Path: r.URL.EscapedPath()}
	if sent, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasPrefix(sent, "/") {
		c.Path = sent
	}
	trusted := func(a netip.Addr) bool {
		return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(a) })
	}
	forwarded := slices.ContainsFunc(proxyHeaders, func(name string) bool { return len(r.Header[name]) > 0 })
	c.trustedProxy = trusted(c.Address)
	if c.trustedProxy && r.Header.Get("X-Forwarded-Proto") == "" {
		c.missingHeader = "X-Forwarded-Proto"
	}
	if !forwarded {
		// No game speaks HTTP/1.0, and nginx does unless it is told otherwise.
		bareProxy := !r.ProtoAtLeast(1, 1)
		c.Secure = c.Secure || c.Address.IsLoopback()
		c.Relayed = c.trustedProxy || bareProxy
		c.perhapsLocal = c.trustedProxy && c.Address.IsLoopback() && !bareProxy
		return c
	}
	c.Relayed = true
	if !c.trustedProxy {
		return c
	}

	// Each proxy appends, so only the entries to the right can be believed.
	for _, hop := range slices.Backward(headerList(r.Header, "X-Forwarded-For")) {
		address, err := netip.ParseAddr(hop)
		if withPort, portErr := netip.ParseAddrPort(hop); portErr == nil {
			address, err = withPort.Addr(), nil
		}
		c.Relayed = err != nil
		if c.Relayed {
			return c
		}
		c.Address = address.Unmap()
		c.trustedProxy = trusted(c.Address)
		if !c.trustedProxy {
			break
		}
	}
	if schemes := headerList(r.Header, "X-Forwarded-Proto"); len(schemes) > 0 {
		c.Secure = strings.EqualFold(schemes[len(schemes)-1], "https")
	}
	local := !c.Relayed && c.Address.IsLoopback()
	c.Secure, c.perhapsLocal = c.Secure || local, c.trustedProxy && local
	c.Relayed = c.Relayed || c.trustedProxy
	return c
}

// headerList returns the elements of a header that is split by commas.
func headerList(h http.Header, name string) (elements []string) {
	for _, line := range h.Values(name) {
		for element := range strings.SplitSeq(line, ",") {
			elements = append(elements, strings.TrimSpace(element))
		}
	}
	return elements
}
