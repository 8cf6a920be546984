package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

const proxyWarningEvery = time.Hour

// proxyWarning tells the master's owner what to set when a proxy hides its callers' addresses.
type proxyWarning struct {
	env  *Env
	last atomic.Int64 // Unix seconds
}

func (p *proxyWarning) check(r *http.Request, c Caller) {
	if !c.Relayed && !c.Address.IsLoopback() {
		return
	}
	problem, now, last := p.problem(r, c), p.env.Now(), p.last.Load()
	if problem != "" && now.Sub(time.Unix(last, 0)).Abs() >= proxyWarningEvery && p.last.CompareAndSwap(last, now.Unix()) {
		p.env.Log.Warn(problem + ": have the proxy send X-Forwarded-For and X-Forwarded-Proto, " +
			"and put its address in MASTER_TRUSTED_PROXIES")
	}
}

func (p *proxyWarning) problem(r *http.Request, c Caller) string {
	publish := r.Method == http.MethodPut
	switch {
	case c.Relayed && !c.trustedProxy && protocol.Global(c.Address):
		return "" // anyone can send a proxy's header
	case c.Origin() == protocol.FromProxy:
		return "a proxy hides its callers' addresses, so their servers can't be listed, and they share one rate limit"
	case publish && c.trustedProxy:
		return "a publish came from a trusted proxy's own address, which is never taken for a server's"
	case publish && r.TLS == nil && (!isLocalName(r.Host) || p.expectsProxy()):
		return "a publish came from this machine: if it came through a proxy, its server can't be listed"
	}
	return ""
}

// expectsProxy reports whether the master's public URL can only lead to it through a proxy.
func (p *proxyWarning) expectsProxy() bool {
	return strings.HasPrefix(p.env.Settings.PublicURL, "https://") && !p.env.Settings.ServesTLS()
}

// isLocalName reports whether a Host header names this machine.
func isLocalName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name) // a name is no loopback address
	return address.IsLoopback() || address.IsUnspecified() || name == "localhost"
}
