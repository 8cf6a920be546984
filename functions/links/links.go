// Package links links players' keys to Discord accounts, and issues passes.
package links

import (
	"embed"
	"net/http"
	"strings"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

// The limits, by the minute.
const (
	signInsPerAddress = 20
	passesPerKey      = 30
)

//go:embed templates
var templates embed.FS

type function struct {
	*master.Master
	pages       *html.Mux
	passLimit   *ratelimit.Local // since a key may cost one write a day, and no more
	confirmView *html.View[confirmPage]
	linkedView  *html.View[linkedPage]
	stoppedView *html.View[stoppedPage]
	manageView  *html.View[managePage]
}

// New returns the function.
func New(m *master.Master) master.Function {
	pages := html.NewMux(m)
	f := &function{
		Master: m, pages: pages, passLimit: ratelimit.NewLocal(m.Now, "pass requests", passesPerKey),
		confirmView: html.Parse[confirmPage](pages, templates, "templates/confirm.html"),
		linkedView:  html.Parse[linkedPage](pages, templates, "templates/linked.html"),
		stoppedView: html.Parse[stoppedPage](pages, templates, "templates/stopped.html"),
		manageView:  html.Parse[managePage](pages, templates, "templates/manage.html"),
	}
	signIns := m.Limiter("link requests", signInsPerAddress)
	pages.Handle("GET /link", guarded(signIns, f.explained(f.confirm)))
	pages.Handle("GET /link/signin", guarded(signIns, f.explained(f.signIn)))
	pages.Handle("GET "+players.CallbackPath, guarded(m.ListLimit, f.explained(f.callback)))
	pages.Handle("GET /link/manage", guarded(m.ListLimit, f.manage))
	pages.Handle("POST /link/unlink", guarded(m.ListLimit, f.act(f.unlink)))
	pages.Handle("POST /link/delete", guarded(m.ListLimit, f.act(f.forget)))
	pages.Handle("POST /link/signout", guarded(m.ListLimit, f.act(f.signOut)))

	passes := api.NewMux(m)
	passes.Handle("GET /v1/pass", api.Limited(m.ListLimit, f.pass))
	return master.Function{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			w.Header().Set("Cache-Control", "no-store")
			passes.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})}
}

// guarded holds a page to HTTPS, and to a limit by address.
func guarded(limit *ratelimit.Limiter, next api.Handler) api.Handler {
	limited := api.Limited(limit, next)
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := api.CallerOf(r).RequireTLS(); err != nil {
			return err
		}
		return limited(w, r)
	}
}
