package doctor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/opence-serverless/master/cli/certs"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// gameHeaderBytes is the size of the game's buffer for an answer's headers.
const gameHeaderBytes = 4096

// gameRequest comes after the gzip check, to catch a cache that now has only the gzipped list.
func (c *checker) gameRequest(ctx context.Context) Result {
	const what = "a GET with Content-Length: 0"
	r := c.getAsGame(ctx)
	if !r.is(http.StatusOK) {
		return unexpected(what, r,
			"the game sends that header, over HTTP/1.1: remove the rule, in the CDN, WAF or proxy, that refuses it")
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" {
		return fail("put Accept-Encoding in the cache key: the game can't unpack a list",
			"%s got Content-Encoding %q, which it didn't ask for", what, encoding)
	}
	return pass("%s, as the game sends, gets the list", what)
}

func (c *checker) headerSize(context.Context) Result {
	switch {
	case c.headerBytes == 0:
		return noList
	case c.headerBytes >= gameHeaderBytes:
		return fail("remove headers that the CDN or proxy adds",
			"the list's headers take %d bytes, and the game has room for %d", c.headerBytes, gameHeaderBytes)
	}
	return pass("the list's headers take %d of the game's %d bytes", c.headerBytes, gameHeaderBytes)
}

// connect returns a connection to the master, over TLS if its URL is HTTPS. It is closed when ctx ends.
func (c *checker) connect(ctx context.Context) (net.Conn, error) {
	u := parseBase(c.Master.URL)
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	conn, err := c.Dial(ctx, "tcp", net.JoinHostPort(u.Hostname(), port))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if u.Scheme != "https" {
		return conn, nil
	}
	config := c.TLS.Clone()
	config.ServerName = u.Hostname()
	secure := tls.Client(conn, config)
	return secure, secure.HandshakeContext(ctx)
}

func (c *checker) certificate(ctx context.Context) Result {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := c.connect(ctx)
	if err != nil {
		return fail("check the certificate, and run this again", "%v", err)
	}
	secure, isTLS := conn.(*tls.Conn)
	if !isTLS {
		return skip("the URL is not HTTPS")
	}
	leaf := secure.ConnectionState().PeerCertificates[0]
	if err := certs.CheckExpiry(leaf, c.Now()); err != nil {
		return warn("find out why it isn't renewed: under serve with a domain, port 443 must be open to everyone", "%v", err)
	}
	return pass("the certificate is good until %s", leaf.NotAfter.UTC().Format(time.DateOnly))
}

// getAsGame writes its request by hand, since net/http neither sends a GET's
// Content-Length nor tells the size of an answer's headers.
func (c *checker) getAsGame(ctx context.Context) reply {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stream, err := c.connect(ctx)
	if err != nil {
		return reply{err: err}
	}
	u := parseBase(c.Master.URL)
	const head = "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: opence-master-doctor\r\n" +
		"Content-Length: 0\r\nConnection: close\r\n\r\n"
	if _, err := fmt.Fprintf(stream, head, u.EscapedPath()+listPath, u.Host); err != nil {
		return reply{err: err}
	}
	var raw bytes.Buffer
	reader := bufio.NewReader(io.TeeReader(io.LimitReader(stream, 2*protocol.MaxListBytes), &raw))
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		c.headerBytes = raw.Len() - reader.Buffered()
	}
	body, err := io.ReadAll(response.Body)
	return reply{Answer: client.Answer{Status: response.StatusCode, Header: response.Header, Body: body}, err: err}
}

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
