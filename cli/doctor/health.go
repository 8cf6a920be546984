package doctor

import (
	"context"
	"net/http"
	"net/netip"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

var noHealth = skip("the master gave no report of its health")

// store asks for the master's health, which the checks after it read.
func (c *checker) store(ctx context.Context) Result {
	r := c.send(ctx, request{target: "/healthz"})
	answer, err := client.Decode[protocol.Health](r.Answer)
	switch {
	case r.is(http.StatusServiceUnavailable) && r.code() != "":
		return fail("fix that: servers then come back by themselves",
			"the master can't store game servers' updates: %v", r.Err())
	case !r.is(http.StatusOK) || err != nil:
		return unexpected("GET /healthz", r, "let /healthz through to the master")
	}
	c.health = &answer
	return pass("the master reports no trouble with its database")
}

func (c *checker) callerAddress(ctx context.Context) Result {
	const fix = "have the proxy send X-Forwarded-For and X-Forwarded-Proto, and put its address in MASTER_TRUSTED_PROXIES"
	if c.health == nil {
		return noHealth
	}
	switch c.health.Caller {
	case protocol.FromPublic:
		return pass("the master sees this request come from a public address")
	case protocol.FromProxy:
		return fail(fix, "the master sees a proxy's address in place of this machine's")
	case protocol.FromLoopback:
		if onLoopback(c.Master.URL) || c.hostIs(ctx, netip.Addr.IsLoopback) {
			return skip("the master is on this machine: run this from another")
		}
		return fail(fix, "the master sees this request come from its own machine")
	case protocol.FromPrivate:
		if c.hostIs(ctx, protocol.Private) {
			return pass("the master is on a private network, and sees this request come from one")
		}
		return fail(fix+"; if there is no proxy, run this from outside the master's network",
			"the master has a public address, but sees this request come from a private one")
	}
	return skip("this master doesn't say how it sees its callers")
}

// hostIs reports whether the master's URL leads to an address of some kind.
func (c *checker) hostIs(ctx context.Context, kind func(netip.Addr) bool) bool {
	host := parseBase(c.Master.URL).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return kind(address)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, _ := c.Lookup(ctx, "ip4", host) // with none, it is of no kind
	return slices.ContainsFunc(found, func(a netip.Addr) bool { return kind(a.Unmap()) })
}
