package doctor

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// A master answers unknown_key only once it has read the Authorization header,
// and has found the request secure. The checks in this file rely on that.

const mePath = "/v1/me"

func (c *checker) authorization(ctx context.Context) Result {
	const fix = "forward Authorization on a GET, and cache nothing there (on CloudFront: CachingDisabled, " +
		"with AllViewerExceptHostHeader)"
	if r := c.send(ctx, request{target: mePath, signed: true}); r.code() != protocol.CodeUnknownKey {
		return unexpected("a signed GET of "+mePath, r, fix)
	}
	if r := c.send(ctx, request{target: mePath}); r.code() != protocol.CodeBadSignature {
		return unexpected("an unsigned GET after a signed one", r, fix)
	}
	return pass("Authorization survives a GET, and the answer is not cached")
}

// closeRequest returns a publish that could list nothing, even if its key were known.
func (c *checker) closeRequest() request {
	const instance = "doctor"
	publish := protocol.Publish{Protocol: protocol.Version, Instance: instance, Closed: true}
	id := protocol.NewServerID(c.key.Public().ID(), instance)
	body, _ := protocol.Marshal(publish) // it always encodes
	return request{method: http.MethodPut, target: "/v1/servers/" + string(id), signed: true, body: body}
}

func (c *checker) publish(ctx context.Context) Result {
	if r := c.send(ctx, c.closeRequest()); r.code() != protocol.CodeUnknownKey {
		return unexpected("a signed PUT", r, "allow every method on /v1/servers/*, and forward Authorization")
	}
	return pass("a signed PUT reaches the master")
}

func (c *checker) tlsRequired(ctx context.Context) Result {
	if c.PlainURL == "" {
		return skip("the URL has a port, so give --plain-url if the master also takes plain HTTP")
	}
	plain := c.closeRequest()
	plain.base = c.PlainURL
	r := c.send(ctx, plain)
	c.refusesPlain = r.code() == protocol.CodeTLSRequired
	switch {
	case c.refusesPlain:
		return pass("a publish over plain HTTP gets tls_required")
	case r.code() == protocol.CodeUnknownKey && onLoopback(c.PlainURL):
		return skip("plain HTTP is allowed from loopback: run this from another machine")
	case r.code() == protocol.CodeUnknownKey:
		return fail("have the proxy send X-Forwarded-For and the true X-Forwarded-Proto, "+
			"and name it in MASTER_TRUSTED_PROXIES", "the master mistakes a publish over plain HTTP for HTTPS")
	case r.code() != "" || r.Status/100 == 5:
		return unexpected("a publish over plain HTTP", r, "the master should answer tls_required: read its log")
	}
	return pass("the master is not served over plain HTTP: a publish there got %s", r)
}

// forgedAddress sends an address that doesn't parse. A master that saw it would
// refuse the request, so the usual answer shows that it was overwritten or ignored.
func (c *checker) forgedAddress(ctx context.Context) Result {
	const fix = "callers can choose their address, and so escape limits and aim probes: " +
		"give every behaviour an origin request policy under which CloudFront sets CloudFront-Viewer-Address"
	forged := http.Header{"Cloudfront-Viewer-Address": {"forged"}}
	// One route of each sort. The id is new each time, so that no cache answers.
	for _, route := range []func() request{
		func() request { return request{target: mePath, signed: true} },
		func() request { return request{target: "/v1/publishers/p_" + strings.ToLower(rand.Text()[:16])} },
	} {
		honest := c.send(ctx, route())
		if code := honest.code(); code != protocol.CodeUnknownKey && code != protocol.CodeNotFound {
			return skip("even without a forged header, a request got %s", honest)
		}
		req := route()
		req.header = forged
		if r := c.send(ctx, req); r.code() == protocol.CodeRateLimited {
			return unexpected("a request", r, fix)
		} else if r.code() != honest.code() {
			return fail(fix, "a forged CloudFront-Viewer-Address changed the answer from %s to %s", honest.code(), r)
		}
	}
	return pass("a forged CloudFront-Viewer-Address is ignored")
}

func (c *checker) forgedProtocol(ctx context.Context) Result {
	if !c.refusesPlain {
		return skip("this needs a master that answers tls_required")
	}
	const fix = "CloudFront must overwrite CloudFront-Forwarded-Proto, whatever the caller sent; a proxy must " +
		"overwrite X-Forwarded-Proto and X-Forwarded-For"
	req := c.closeRequest()
	req.base = c.PlainURL
	req.header = http.Header{
		"Cloudfront-Forwarded-Proto": {"https"}, "X-Forwarded-Proto": {"https"}, "X-Forwarded-For": {"127.0.0.1"},
	}
	if r := c.send(ctx, req); r.code() != protocol.CodeTLSRequired {
		return unexpected("a plain publish that claims to be HTTPS", r, fix)
	}
	return pass("a forged CloudFront-Forwarded-Proto or X-Forwarded-Proto is ignored")
}
