// Package pages serves the public pages: the server list, a page for each publisher,
// how to apply, the privacy page and the terms. Each is the same for every
// visitor, so the edge caches it.
package pages

import (
	"embed"
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

//go:embed templates
var templates embed.FS

type handler struct {
	*master.Master
	mux *html.Mux
}

// pageFunc builds the answer to a request.
type pageFunc func(*http.Request) (*html.Body, error)

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{m, html.NewMux(m)}
	h.mux.HandleStatic()
	h.handle("GET /{$}", h.list())
	h.handle("GET /publishers/{id}", h.publisher())
	h.handle("GET /apply", h.apply())
	h.handle("GET /privacy", h.privacy())
	h.handle("GET /terms", h.terms())
	return master.Function{Handler: h.mux}
}

func (h *handler) handle(pattern string, build pageFunc) {
	h.mux.Handle(pattern, api.Limited(h.ListLimit, func(w http.ResponseWriter, r *http.Request) error {
		body, err := build(r)
		if err != nil {
			return err
		}
		body.Serve(w, r, api.ListCaching)
		return nil
	}))
}
