package doctor

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

const listPath = "/v1/servers"

var noList = skip("there is no list to check")

// needsList skips a check if the list did not come.
func needsList(check checkFunc) checkFunc {
	return func(c *checker, ctx context.Context) Result {
		if c.listReply == nil {
			return noList
		}
		return check(c, ctx)
	}
}

func (c *checker) list(ctx context.Context) Result {
	r := c.send(ctx, request{target: listPath})
	c.unreachable = r.err != nil && r.Status == 0
	if c.unreachable {
		return fail("check the URL, its DNS record and its certificate, and that the master is running", "%v", r.err)
	}
	list, err := client.Decode[protocol.List](r.Answer)
	switch {
	case !r.is(http.StatusOK):
		return unexpected("GET "+listPath, r,
			"check that this is the master's URL, with its path if it has one; on AWS, "+
				"that CloudFront sends the origin secret and CloudFront-Viewer-Address")
	case err != nil || list.Servers == nil:
		return fail("check that this is the master's URL, and that nothing in front of it answers in its place",
			"GET %s got something that is not a list", listPath)
	}
	c.listReply, c.listTime = &r, list.Master.Time
	return pass("%q lists %s, in %d bytes", list.Master.Name, english.Plural(len(list.Servers), "server", ""), len(r.Body))
}

func (c *checker) signature(context.Context) Result {
	if err := c.listReply.CheckSignature(c.Master.Key); err != nil {
		return fail("use the key from the masters.txt line that serve or make deploy prints, and make sure that no "+
			"proxy changes the body or the Signature headers", "%v", err)
	}
	return pass("the list is signed by key %s", c.Master.Key.ID())
}

// usualAge allows for the master's snapshot and an edge's copy, of 5 s each, and for slow requests.
const usualAge = 60

func (c *checker) freshness(context.Context) Result {
	const fix = "set this machine's clock, or the master's; if both are right, a cache is serving an old copy, " +
		"as CloudFront does while the list function fails"
	age := c.Now().Unix() - c.listTime
	switch {
	case !protocol.Within(age, 0, protocol.MaxSkew):
		return fail(fix, "the list is dated %+d s from now, and the game refuses more than %d", -age, protocol.MaxSkew)
	case !protocol.Within(age, 0, usualAge):
		return warn(fix, "the list is dated %+d s from now", -age)
	}
	return pass("the list is %d s old", max(age, 0))
}

func (c *checker) headers(context.Context) Result {
	h := c.listReply.Header
	const fix = "pass the master's headers on unchanged: turn off the CDN's or proxy's compression, which weakens the " +
		"ETag, and any response headers policy"
	for _, want := range []struct{ name, value string }{
		{protocol.HeaderSignatureTime, strconv.FormatInt(c.listTime, 10)},
		{"ETag", protocol.ETag(c.listReply.Body)},
		{"Cache-Control", "public, max-age=5"},
		{"Access-Control-Allow-Origin", "*"},
	} {
		// Joined, because a browser refuses a CORS header that comes twice.
		if got := strings.Join(h.Values(want.name), ", "); got != want.value {
			return fail(fix, "%s is %q, not %q", want.name, got, want.value)
		}
	}
	exposeHeader := strings.ToLower(strings.Join(h.Values("Access-Control-Expose-Headers"), ","))
	exposed := strings.FieldsFunc(exposeHeader, func(r rune) bool { return r == ',' || r == ' ' })
	needed := []string{protocol.HeaderSignature, protocol.HeaderSignatureKey, protocol.HeaderSignatureTime, "ETag"}
	for _, name := range needed {
		if !slices.Contains(exposed, strings.ToLower(name)) {
			return fail(fix, "Access-Control-Expose-Headers doesn't name %s, so the web build can't read it", name)
		}
	}
	return pass("the list's ETag, caching and CORS headers are right")
}

func (c *checker) notModified(ctx context.Context) Result {
	const fix = "let the CDN or proxy cache the list or forward If-None-Match, and keep the ETag as it is"
	tag := c.listReply.Header.Get("ETag")
	// The list changes every few seconds, and a new list is no fault.
	for range 4 {
		r := c.send(ctx, request{target: listPath, header: http.Header{"If-None-Match": {tag}}})
		switch {
		case r.is(http.StatusNotModified):
			return pass("If-None-Match gets 304")
		case !r.is(http.StatusOK) || r.Header.Get("ETag") == tag:
			return unexpected("a request with the list's ETag", r, fix)
		}
		tag = r.Header.Get("ETag")
	}
	return warn("run this again; if it lasts, "+fix, "the list changed between every two requests")
}

func (c *checker) gzip(ctx context.Context) Result {
	const fix = "forward Accept-Encoding (on CloudFront, turn gzip on in the cache policy), and pass the body on unchanged"
	r := c.send(ctx, request{target: listPath, header: http.Header{"Accept-Encoding": {"gzip"}}})
	if !r.is(http.StatusOK) {
		return unexpected("a request for gzip", r, fix)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "gzip" {
		return fail(fix, "a request for gzip got Content-Encoding %q", encoding)
	}
	var body []byte
	reader, err := gzip.NewReader(bytes.NewReader(r.Body))
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(reader, protocol.MaxListBytes))
	}
	if err != nil {
		return fail(fix, "the gzipped list doesn't unpack: %v", err)
	}
	// A wrong key is the signature check's to report.
	err = client.Answer{Header: r.Header, Body: body}.CheckSignature(c.Master.Key)
	if err != nil && c.listReply.CheckSignature(c.Master.Key) == nil {
		return fail(fix, "in the gzipped list, %v", err)
	}
	return pass("the list comes gzipped, in %d bytes", len(r.Body))
}

// filters sends a value that the master refuses, to see that a query reaches it.
func (c *checker) filters(ctx context.Context) Result {
	if r := c.send(ctx, request{target: listPath + "?network_version=doctor"}); r.code() != protocol.CodeSchema {
		return unexpected("a bad filter, which the master refuses,", r,
			"forward the list's query, and put it in the cache key")
	}
	return pass("the list's query reaches the master")
}
