// Package pages serves the public pages: the server list, a page for each server and publisher, the
// history, a badge and a list for other sites, how to apply, the privacy page and the terms.
// Each is the same for every visitor, so it is rendered once (cache.go), and the edge caches it.
package pages

import (
	"embed"
	"net/http"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

//go:embed templates
var templates embed.FS

type handler struct {
	settings  *config.Settings
	identity  *config.Identity
	registry  *registry.Registry
	listCache *list.Cache
	texts     *pagetext.Texts
	limit     *ratelimit.Limiter
	mux       *html.Mux
	history   *history.History

	bySnapshot api.Cache[*list.Snapshot]
	byStamp    api.Cache[history.Stamp]
}

// pageFunc builds the answer to a request.
type pageFunc func(*http.Request) (*api.Body, error)

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{
		settings: m.Settings, identity: m.Identity, registry: m.Registry, listCache: m.List,
		texts: pagetext.New(m.Store, m.Now), limit: m.ListLimit, mux: html.NewMux(m.Web), history: m.PublicHistory(),
	}
	h.mux.Funcs(formats)
	h.mux.HandleStatic()
	h.handle("GET /{$}", h.list())
	h.handle("GET /publishers/{id}", h.publisher())
	h.handle("GET /servers/{id}", h.server())
	h.handle("GET /servers/{id}/badge.svg", h.badge())
	h.mux.Handle("GET /embed", framable(h.serve(h.embed())))
	h.handle("GET /stats", h.stats())
	h.handle("GET /stats/rankings", h.rankings())
	h.handle("GET /games", h.games())
	h.handle("GET /games/{id}", h.game())
	h.handle("GET /apply", h.apply())
	h.handle("GET /privacy", h.policy(pagetext.Privacy, "Privacy", "What this master keeps, for how long, and who sees it."))
	h.handle("GET /terms", h.policy(pagetext.Terms, "Terms", "The terms of using this master, and of publishing to it."))
	return master.Function{Handler: h.mux}
}

func (h *handler) handle(pattern string, build pageFunc) { h.mux.Handle(pattern, h.serve(build)) }

func (h *handler) serve(build pageFunc) api.Handler {
	return api.Limited(h.limit, func(w http.ResponseWriter, r *http.Request) error {
		body, err := build(r)
		if err != nil {
			return err
		}
		body.Serve(w, r, api.ListCaching)
		return nil
	})
}
