// Package links serves the pages on which a player links their game's key to a Discord
// account, and the route from which a linked game gets its pass.
package links

import (
	"embed"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

// Rate limits, per minute.
const (
	signInsPerAddress = 20
	passesPerKey      = 30
)

//go:embed templates
var templates embed.FS

type handler struct {
	settings *config.Settings
	identity *config.Identity
	secrets  *config.Secrets
	accounts *players.Accounts
	now      func() time.Time
	log      *slog.Logger

	pages     *html.Mux
	passLimit *ratelimit.Local // in memory, so that a key costs at most one store write a day

	// These two count by address. They are separate, so that unsigned requests don't spend a player's budget.
	signedPassLimit, unsignedPassLimit *ratelimit.Limiter

	confirmView *html.View[confirmPage]
	linkedView  *html.View[linkedPage]
	refusedView *html.View[refusedPage]
	manageView  *html.View[managePage]
}

// New returns the function.
func New(m *master.Master) master.Function {
	pages := html.NewMux(m.Web)
	h := &handler{
		settings: m.Settings, identity: m.Identity, secrets: m.Secrets, accounts: m.Players(), now: m.Now, log: m.Log,
		pages: pages, passLimit: ratelimit.NewLocal(m.Now, "pass requests", passesPerKey),
		signedPassLimit: m.Limiter("pass requests from this address", m.Settings.ListRate), unsignedPassLimit: m.ListLimit,
		confirmView: html.Parse[confirmPage](pages, templates, "templates/confirm.html"),
		linkedView:  html.Parse[linkedPage](pages, templates, "templates/linked.html"),
		refusedView: html.Parse[refusedPage](pages, templates, "templates/refused.html"),
		manageView:  html.Parse[managePage](pages, templates, "templates/manage.html"),
	}
	signIns := m.Limiter("link requests", signInsPerAddress)
	signedLinks := m.Limiter("signed link requests", signInsPerAddress)
	pages.Handle("GET /link", h.limitBySignature(
		limitedHTTPS(signedLinks, h.showRefusal(h.confirm)), limitedHTTPS(signIns, h.showRefusal(h.confirm))))
	pages.Handle("GET /link/signin", limitedHTTPS(signIns, h.showRefusal(h.signIn)))
	pages.Handle("GET "+players.CallbackPath, limitedHTTPS(m.ListLimit, h.showRefusal(h.callback)))
	pages.Handle("GET "+managePath, limitedHTTPS(m.ListLimit, h.manage))
	pages.Handle("POST /link/unlink", limitedHTTPS(m.ListLimit, h.formHandler(h.unlink)))
	pages.Handle("POST /link/delete", limitedHTTPS(m.ListLimit, h.formHandler(h.deleteData)))
	pages.Handle("POST /link/signout", limitedHTTPS(m.ListLimit, h.formHandler(h.signOut)))

	passes := api.NewMux(m.Web)
	passes.Handle("GET /v1/pass", h.pass)
	return master.Function{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/") {
			w.Header().Set("Cache-Control", "no-store")
			passes.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})}
}

// limitBySignature chooses between two limited handlers, so that unsigned requests don't spend a player's budget.
func (h *handler) limitBySignature(verified, others api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if _, err := protocol.ToLink.Verify(r.URL.Query(), h.identity.KeyID(), h.now().Unix()); err != nil {
			return others(w, r)
		}
		return verified(w, r)
	}
}

// limitedHTTPS requires HTTPS, and limits the requests of each address.
func limitedHTTPS(limit *ratelimit.Limiter, next api.Handler) api.Handler {
	limited := api.Limited(limit, next)
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := api.CallerOf(r).RequireTLS(); err != nil {
			return err
		}
		return limited(w, r)
	}
}
