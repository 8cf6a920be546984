package edge_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/tests/rehearsal/edge"
)

const config = `{"Enabled":true,
	"Origins":[{"Id":"o","DomainName":"origin.test",
		"OriginCustomHeaders":[{"HeaderName":"X-Secret","HeaderValue":"right"}]}],
	"CustomErrorResponses":[{"ErrorCode":500,"ErrorCachingMinTTL":0}],
	"DefaultCacheBehavior":{"TargetOriginId":"o","ViewerProtocolPolicy":"https-only",
		"CachePolicyId":"cached","OriginRequestPolicyId":"address"},
	"CacheBehaviors":[
		{"PathPattern":"/a/viewer","TargetOriginId":"o",
		 "CachePolicyId":"` + edge.CachingDisabled + `","OriginRequestPolicyId":"` + edge.AllViewer + `"},
		{"PathPattern":"/a/*","TargetOriginId":"o","ViewerProtocolPolicy":"allow-all","AllowedMethods":["GET","PUT"],
		 "CachePolicyId":"` + edge.CachingDisabled + `","OriginRequestPolicyId":"` + edge.AllViewerExceptHostHeader + `"}],
	"CachePolicies":{"cached":{"MaxTTL":60,"ParametersInCacheKeyAndForwardedToOrigin":{"EnableAcceptEncodingGzip":true,
		"QueryStringsConfig":{"QueryStringBehavior":"whitelist","QueryStrings":["q"]}}}},
	"RequestPolicies":{"address":{"HeadersConfig":{"HeaderBehavior":"whitelist","Headers":["CloudFront-Viewer-Address"]}}}}`

type fixture struct {
	*edge.Edge
	clock   storetest.Clock
	status  int
	control string
	seen    []*http.Request
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{status: http.StatusOK}
	var c edge.Config
	err := json.Unmarshal([]byte(config), &c)
	if err == nil {
		origin := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			f.seen = append(f.seen, r)
			w.Header().Set("Cache-Control", f.control)
			w.Header().Set("Set-Cookie", "a=b")
			w.WriteHeader(f.status)
		})
		f.Edge, err = edge.New(c, map[string]http.Handler{"origin.test": origin}, f.clock.Now)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

func get(target string) *http.Request {
	return httptest.NewRequest(http.MethodGet, "https://master.test"+target, nil)
}

func TestTheOriginGetsOnlyWhatThePoliciesName(t *testing.T) {
	type view struct{ Host, Query, Authorization, Cookie, Encoding, Address, Protocol, Secret, SetCookie string }
	for path, want := range map[string]view{
		"/other":    {"origin.test", "q=1", "", "", "gzip", "[real]", "", "right", ""},
		"/a/b/c":    {"origin.test", "q=1&x=2", "signed", "s=1", "br, gzip", "[real]", "https", "right", "a=b"},
		"/a/viewer": {"master.test", "q=1&x=2", "signed", "s=1", "br, gzip", "forged", "", "right", "a=b"},
	} {
		f, r := newFixture(t), get(path+"?q=1&x=2")
		r.RemoteAddr, r.Header = "[2001:db8::1]:4000", http.Header{
			"Authorization": {"signed"}, "Cookie": {"s=1"}, "Accept-Encoding": {"br, gzip"},
			"Cloudfront-Viewer-Address": {"forged"}, "X-Secret": {"guess"},
		}
		want.Address = strings.Replace(want.Address, "[real]", "2001:db8::1:4000", 1)
		answer := f.send(r)
		seen, h := f.seen[0], f.seen[0].Header.Get
		got := view{
			Host: seen.Host, Query: seen.URL.RawQuery, Authorization: h("Authorization"), Cookie: h("Cookie"),
			Encoding: h("Accept-Encoding"), Address: h("CloudFront-Viewer-Address"),
			Protocol: h("CloudFront-Forwarded-Proto"), Secret: h("X-Secret"), SetCookie: answer.Header().Get("Set-Cookie"),
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestTheEdgeRefusesWhatABehaviourDoesNotAllow(t *testing.T) {
	for name, r := range map[string]*http.Request{
		"a method":          httptest.NewRequest(http.MethodPut, "https://master.test/other", nil),
		"plain HTTP":        httptest.NewRequest(http.MethodGet, "http://master.test/other", nil),
		"a GET with a body": httptest.NewRequest(http.MethodGet, "https://master.test/a/b", strings.NewReader("x")),
	} {
		if f := newFixture(t); f.send(r).Code != http.StatusForbidden || len(f.seen) > 0 {
			t.Errorf("%s got through", name)
		}
	}
}

func TestAnAnswerIsKeptAsLongAsItsHeaderAndThePolicyBothAllow(t *testing.T) {
	for _, c := range []struct {
		path, control   string
		status, seconds int
	}{
		{"/other", "public, max-age=5", 200, 5},
		{"/other", "max-age=5, s-maxage=7", 200, 7},
		{"/other", "max-age=300", 200, 60},
		{"/other", "no-store", 200, 0},
		{"/other", "", 200, 0},
		{"/other", "no-store", 404, 10},
		{"/other", "no-store", 500, 0},
		{"/other", "max-age=5", 429, 0},
		{"/a/b", "max-age=5", 200, 0},
	} {
		f := newFixture(t)
		f.status, f.control = c.status, c.control
		f.send(get(c.path))
		kept := 0
		for ; f.send(get(c.path)).Header().Get("X-Cache") == "Hit from cloudfront"; kept++ {
			f.clock.Advance(time.Second)
		}
		if kept != c.seconds {
			t.Errorf("%+v: kept for %d s", c, kept)
		}
	}
}

func TestTheCacheKeyHasOnlyWhatThePolicyNames(t *testing.T) {
	f := newFixture(t)
	f.control = "max-age=5"
	gzipped := get("/?q=1")
	gzipped.Header.Set("Accept-Encoding", "gzip")
	for _, r := range []*http.Request{get("/?q=1"), get("/?q=1&x=2"), get("/?q=2"), gzipped} {
		f.send(r)
	}
	if len(f.seen) != 3 {
		t.Errorf("the origin was asked %d times, want 3", len(f.seen))
	}
}

func TestAnExpiredCopyCoversAFailingOrigin(t *testing.T) {
	f := newFixture(t)
	f.control = "max-age=5"
	f.send(get("/"))
	f.clock.Advance(time.Minute)
	f.status = http.StatusInternalServerError
	if code := f.send(get("/")).Code; code != http.StatusOK || len(f.seen) != 2 {
		t.Errorf("got %d, after %d requests to the origin", code, len(f.seen))
	}
}
