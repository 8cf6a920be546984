// Package edge stands in for CloudFront and Lambda's function URLs, as AWS
// documents them. It routes, caches and forwards only what a template says.
// Where CloudFront would forward a header that no policy names, the edge drops it.
package edge

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/tests/rehearsal/iam"
)

// Edge is a distribution, as an http.Handler.
type Edge struct {
	routes []route
	cache  *cache
}

// route is a behaviour, with its origin and its policies.
type route struct {
	Behaviour
	origin  Origin
	handler http.Handler
	caching CachePolicy
	extra   Parts // what the origin request policy adds to the cache key's parts
}

// New returns the distribution as it is while enabled. origins holds a handler for each origin's domain name.
func New(c Config, origins map[string]http.Handler, now func() time.Time) (*Edge, error) {
	e := &Edge{cache: &cache{now: now, errors: c.CustomErrorResponses}}
	c.DefaultCacheBehavior.PathPattern = "*"
	for _, b := range append(slices.Clone(c.CacheBehaviors), c.DefaultCacheBehavior) {
		rt, err := newRoute(c, b, origins)
		if err != nil {
			return nil, fmt.Errorf("the behaviour for %s: %w", b.PathPattern, err)
		}
		e.routes = append(e.routes, rt)
	}
	return e, nil
}

func newRoute(c Config, b Behaviour, origins map[string]http.Handler) (rt route, err error) {
	if b.AllowedMethods == nil {
		b.AllowedMethods = []string{http.MethodGet, http.MethodHead}
	}
	if b.CachedMethods == nil {
		b.CachedMethods = []string{http.MethodGet, http.MethodHead}
	}
	rt.Behaviour = b
	if i := slices.IndexFunc(c.Origins, func(o Origin) bool { return o.ID == b.TargetOriginID }); i >= 0 {
		rt.origin, rt.handler = c.Origins[i], origins[c.Origins[i].DomainName]
	}
	switch {
	case rt.handler == nil:
		return rt, fmt.Errorf("nothing answers at its origin, %s", b.TargetOriginID)
	case b.Compress:
		return rt, errors.New("it compresses, which the edge can't")
	}
	rt.caching, err = c.cachePolicy(b.CachePolicyID)
	if err != nil {
		return rt, err
	}
	rt.extra, err = c.requestPolicy(b.OriginRequestPolicyID)
	return rt, err
}

// Invalidate empties the cache.
func (e *Edge) Invalidate() { e.cache.entries.Clear() }

// match goes by the cleaned path, though the origin gets the path as it was sent.
func (e *Edge) match(r *http.Request) route {
	cleaned := path.Clean(r.URL.EscapedPath())
	if strings.HasSuffix(r.URL.Path, "/") && cleaned != "/" {
		cleaned += "/"
	}
	return e.routes[slices.IndexFunc(e.routes, func(rt route) bool {
		return iam.Like(strings.TrimPrefix(rt.PathPattern, "/"), strings.TrimPrefix(cleaned, "/"))
	})]
}

func (e *Edge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rt := e.match(r)
	w.Header().Set("Via", "1.1 edge (CloudFront)")
	switch {
	case r.TLS == nil && rt.ViewerProtocolPolicy == "redirect-to-https":
		http.Redirect(w, r, "https://"+r.Host+r.RequestURI, http.StatusMovedPermanently)
	case r.TLS == nil && rt.ViewerProtocolPolicy != "allow-all",
		!slices.Contains(rt.AllowedMethods, r.Method),
		r.Method == http.MethodGet && r.ContentLength != 0:
		http.Error(w, "the request could not be satisfied", http.StatusForbidden)
	case rt.caching.MaxTTL == 0 || !slices.Contains(rt.CachedMethods, r.Method):
		write(w, rt.fetch(r), "Miss")
	default:
		answer, outcome := e.cache.get(rt, r)
		tag := answer.Header().Get("ETag")
		if answer.Code == http.StatusOK && tag != "" && r.Header.Get("If-None-Match") == tag {
			unchanged := httptest.NewRecorder()
			maps.Copy(unchanged.Header(), answer.Header())
			unchanged.Code, answer = http.StatusNotModified, unchanged
		}
		write(w, answer, outcome)
	}
}

func (rt route) fetch(r *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	rt.handler.ServeHTTP(answer, rt.forwarded(r))
	if !rt.extra.anyCookies() && !rt.caching.Key.anyCookies() {
		answer.Header().Del("Set-Cookie")
	}
	return answer
}

func write(w http.ResponseWriter, answer *httptest.ResponseRecorder, outcome string) {
	maps.Copy(w.Header(), answer.Header().Clone())
	w.Header().Set("X-Cache", outcome+" from cloudfront")
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()) // the viewer may have gone
}

type cache struct {
	now     func() time.Time
	errors  []ErrorCaching
	entries sync.Map // key to entry
}

type entry struct {
	answer *httptest.ResponseRecorder
	until  time.Time
}

// get returns the answer to r, and whether it was a Hit or a Miss.
func (c *cache) get(rt route, r *http.Request) (*httptest.ResponseRecorder, string) {
	key := rt.key(r)
	loaded, _ := c.entries.Load(key)
	held, found := loaded.(entry)
	if found && c.now().Before(held.until) {
		return held.answer, "Hit"
	}
	answer := rt.fetch(r)
	if found && held.answer.Code == http.StatusOK && answer.Code/100 == 5 {
		return held.answer, "Hit"
	}
	if ttl := c.ttl(rt.caching, answer); ttl > 0 {
		c.entries.Store(key, entry{answer, c.now().Add(time.Duration(ttl) * time.Second)})
	}
	return answer, "Miss"
}

var (
	maxAges     = []*regexp.Regexp{regexp.MustCompile(`s-maxage=(\d+)`), regexp.MustCompile(`max-age=(\d+)`)}
	uncacheable = regexp.MustCompile(`no-store|no-cache|private`)
)

// askedTTL returns the seconds that Cache-Control gives a shared cache, if it says.
func askedTTL(control string) (seconds int, stated bool) {
	if uncacheable.MatchString(control) {
		return 0, true
	}
	for _, pattern := range maxAges {
		if match := pattern.FindStringSubmatch(control); match != nil {
			seconds, err := strconv.Atoi(match[1])
			return seconds, err == nil
		}
	}
	return 0, false
}

const defaultErrorTTL = 10

func (c *cache) ttl(policy CachePolicy, answer *httptest.ResponseRecorder) int {
	asked, stated := askedTTL(answer.Header().Get("Cache-Control"))
	asked = min(asked, policy.MaxTTL)
	always := slices.Contains([]int{404, 414, 500, 501, 502, 503, 504}, answer.Code)
	ifAsked := slices.Contains([]int{400, 403, 405, 412, 415}, answer.Code)
	switch {
	case always, ifAsked && asked > 0:
		if i := slices.IndexFunc(c.errors, func(e ErrorCaching) bool { return e.ErrorCode == answer.Code }); i >= 0 {
			return max(asked, c.errors[i].ErrorCachingMinTTL)
		}
		return max(asked, defaultErrorTTL)
	case answer.Code >= http.StatusBadRequest || answer.Code == http.StatusNotModified:
		return 0
	case stated:
		return max(asked, policy.MinTTL)
	}
	return policy.DefaultTTL
}
