package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyATrustedProxyIsBelieved(t *testing.T) {
	proxies := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}
	for _, c := range []struct{ what, peer, forwardedFor, proto, want string }{
		{"loopback", "127.0.0.1:1", "", "", "127.0.0.1 secure"},
		{"plain HTTP from afar", "8.8.8.8:1", "", "", "8.8.8.8"},
		{"forged headers", "8.8.8.8:1", "1.1.1.1", "https", "8.8.8.8 relayed"},
		{"an unnamed proxy on loopback", "127.0.0.1:1", "1.1.1.1", "https", "127.0.0.1 relayed"},
		{"a named proxy", "10.0.0.1:1", "1.1.1.1", "https", "1.1.1.1 secure"},
		{"a named proxy, by plain HTTP", "10.0.0.1:1", "1.1.1.1", "http", "1.1.1.1"},
		{"a forged entry before the proxy's", "10.0.0.1:1", "127.0.0.1, 1.1.1.1", "https, http", "1.1.1.1"},
		{"two named proxies", "10.0.0.1:1", "[2606:4700::1]:9, 10.0.0.2", "https", "2606:4700::1 secure"},
		{"a proxy that hides its caller", "10.0.0.1:1", "", "https", "10.0.0.1 secure relayed"},
		{"a proxy that names only itself", "10.0.0.1:1", "10.0.0.1", "https", "10.0.0.1 secure relayed"},
		{"nonsense", "10.0.0.1:1", "unknown", "https", "10.0.0.1 relayed"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/v1/%6de?x=1", nil)
		r.RemoteAddr = c.peer
		for name, value := range map[string]string{"X-Forwarded-For": c.forwardedFor, "X-Forwarded-Proto": c.proto} {
			if value != "" {
				r.Header.Set(name, value)
			}
		}
		caller := FromSocket(r, proxies)
		got := fmt.Sprint(caller.Address, map[bool]string{true: " secure"}[caller.Secure],
			map[bool]string{true: " relayed"}[caller.Relayed])
		if got != c.want || caller.Path != "/v1/%6de" {
			t.Errorf("%s: %s at %s, want %s", c.what, got, caller.Path, c.want)
		}
		if err := caller.RequireTLS(); (err == nil) != caller.Secure ||
			err != nil && strings.Contains(err.Error(), "MASTER_TRUSTED_PROXIES") != caller.Relayed {
			t.Errorf("%s: RequireTLS = %v", c.what, err)
		}
	}
}

func TestATrustedProxyIsToldWhichHeaderItLeftOut(t *testing.T) {
	for _, header := range []string{"X-Real-Ip", "X-Forwarded-For"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr, r.Header = "10.0.0.1:1", http.Header{header: {"1.1.1.1"}}
		if err := FromSocket(r, []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}).RequireTLS(); err == nil ||
			!strings.Contains(err.Error(), "X-Forwarded-Proto") {
			t.Errorf("with only %s: %v", header, err)
		}
	}
}

func TestAcceptsGzip(t *testing.T) {
	for header, want := range map[string]bool{
		"": false, "br": false, "gzip": true, "br, GZIP; q=0.5": true, "gzip;q=0": false,
	} {
		if AcceptsGzip(&http.Request{Header: http.Header{"Accept-Encoding": {header}}}) != want {
			t.Errorf("%q: want %t", header, want)
		}
	}
}
