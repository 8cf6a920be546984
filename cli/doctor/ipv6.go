package doctor

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// ipv6 matters because the game publishes over IPv6 if it can, and answers probes over IPv4 only.
func (c *checker) ipv6(ctx context.Context) Result {
	const fix = "remove the AAAA record, and turn IPv6 off on the distribution: " +
		"a server that publishes over IPv6 can't answer its probe"
	host := parseBase(c.Master.URL).Hostname()
	address, err := netip.ParseAddr(host)
	switch {
	case err == nil && address.Unmap().Is4():
		return pass("the URL has an IPv4 address")
	case err == nil:
		return fail("give the master an IPv4 address: a server that publishes over IPv6 can't answer its probe",
			"the URL has an IPv6 address")
	case onLoopback(c.Master.URL):
		return skip("%s is this machine", host)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := c.Lookup(ctx, "ip6", host)
	for _, address := range found {
		if !address.Unmap().Is4() {
			return fail(fix, "%s has the AAAA record %s", host, address)
		}
	}
	// A name with only IPv4 addresses gives either of these errors, depending on the resolver.
	_, unsuitable := errors.AsType[*net.AddrError](err)
	if lookup, ok := errors.AsType[*net.DNSError](err); err == nil || unsuitable || ok && lookup.IsNotFound {
		return pass("%s has no AAAA record", host)
	}
	return warn("run this again, or check with: dig AAAA "+host, "the look-up failed: %v", err)
}
