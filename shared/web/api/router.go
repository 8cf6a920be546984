package api

import (
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/routes"
)

// Router does in one process what CloudFront and the Lambda adapter do on AWS:
// it finds the caller, and hands the request to the function that owns its path.
type Router struct {
	env      *Env
	base     string
	routes   []route
	notFound http.Handler
	inFlight inFlight
	proxies  proxyWarning
}

type route struct {
	routes.Path
	handler http.Handler
	noGets  bool // they go to the next route that matches
}

// NewRouter returns a router with no functions.
func NewRouter(env *Env) *Router {
	return &Router{env: env, base: env.Settings.BasePath(), notFound: NewMux(env), proxies: proxyWarning{env: env}}
}

// Add gives a function's paths to its handler.
func (rt *Router) Add(f routes.Function, handler http.Handler) {
	for _, p := range f.Paths {
		rt.routes = append(rt.routes, route{p, handler, f.GetsGoToList})
	}
	slices.SortFunc(rt.routes, func(a, b route) int { return routes.Precedence(a.Path, b.Path) })
}

// IsGet reports whether r is a GET or a HEAD.
func IsGet(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// growStack makes the goroutine's stack as large as a request needs, while it is still cheap to copy. The game opens a
// connection for each list, and so starts on a small stack, which Go would otherwise copy when it is deep in a write.
//
//go:noinline
func growStack() {
	var room [8 << 10]byte
	runtime.KeepAlive(&room)
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	growStack()
	caller := FromSocket(r, rt.env.Settings.TrustedProxies)
	rt.proxies.check(r, caller)
	r = WithCaller(r, caller)
	within, ours := strings.CutPrefix(r.URL.EscapedPath(), rt.base)
	if within == "" {
		within = "/"
	}
	if ours && rt.base != "" {
		inner := *r.URL
		inner.Path, _ = url.PathUnescape(within) // EscapedPath is well formed
		inner.RawPath, r.URL = within, &inner
	}
	if ours && strings.HasPrefix(within, "/") {
		for _, route := range rt.routes {
			if route.Matches(within) && (!route.noGets || !IsGet(r)) {
				route.handler.ServeHTTP(countedWriter{w, &rt.inFlight, caller.Address, connOf(r)}, r)
				return
			}
		}
	}
	rt.notFound.ServeHTTP(w, r)
}
