// Package admin serves the admin pages.
//
// Each tab is a section, defined in a file of its own and listed in sections.
// A request reaches a section only with a session, and a form only if these
// pages sent it: see guard.go. An action parses its form, calls the same
// operation as the command line and Discord do, and returns the outcome.
package admin

import (
	"embed"
	"log/slog"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

//go:embed templates
var templates embed.FS

const home = "/admin"

// sections returns the admin pages, in the order of their tabs.
func sections(h *handler) []section {
	return []section{
		h.overviewSection(),
		h.applicationsSection(),
		h.publishersSection(),
		h.serversSection(),
		h.nameRulesSection(),
		h.disputesSection(),
		h.peersSection(),
		h.netlistSection(),
		h.linksSection(),
		h.auditSection(),
		h.sessionsSection(),
	}
}

// handler serves the admin pages of one master.
type handler struct {
	settings *config.Settings
	identity *config.Identity
	store    store.Store // for the audit trail, the outbox and the peers' statuses
	now      func() time.Time
	log      *slog.Logger
	secrets  *config.Secrets

	registry     *registry.Registry
	applications *applications.Applications
	servers      *servers.Servers
	status       *status.Reporter
	names        *lookup.Names
	monitor      *health.Monitor
	links        *players.Accounts
	netlist      *netlist.Netlist

	mux      *html.Mux
	sessions *sessions.Sessions
	tokens   *tokenLimit
	sections []section

	confirmView *html.View[templateData[confirmation]]
	failureView *html.View[templateData[string]]
	loginView   *html.View[templateData[loginPage]]
}

// New returns the function.
func New(m *master.Master) master.Function { return master.Function{Handler: newHandler(m).mux} }

func newHandler(m *master.Master) *handler {
	h := &handler{
		settings: m.Settings, identity: m.Identity, secrets: m.Secrets, store: m.Store, now: m.Now, log: m.Log,
		registry: m.Registry, applications: m.Applications, servers: m.Servers, status: m.Status,
		monitor: m.Monitor, links: m.Players(), netlist: m.Netlist(),
		names: lookup.New(m.Store, m.Registry, m.Applications, m.Servers),
		mux:   html.NewMux(m.Web), sessions: sessions.New(m.Store, m.Now),
	}
	h.tokens = &tokenLimit{
		wrong: m.Limiter("wrong sign-in links and cookies", m.Settings.ListRate), known: h.sessions.NewKnown(),
	}
	h.mux.Funcs(h.templateFuncs())
	h.confirmView = parse[confirmation](h, "confirm.html")
	h.failureView = parse[string](h, "failure.html")
	h.loginView = parse[loginPage](h, "login.html")

	h.mux.Handle("GET "+sessions.LoginPath, h.showLogin)
	h.mux.Handle("POST "+sessions.LoginPath, h.signIn)
	h.mux.Handle("GET "+home+"/{$}", h.guard(home, func(req *request) error {
		h.mux.Redirect(req.w, home)
		return nil
	}))
	h.sections = sections(h)
	for _, section := range h.sections {
		for _, p := range section.pages {
			h.mux.Handle(http.MethodGet+" "+p.path, h.guard(section.path(), p.show))
			for _, a := range p.actions {
				target := p.path + "/" + a.name
				run := func(req *request) error { return h.runAction(req, p, a) }
				h.mux.Handle(http.MethodPost+" "+target, h.guard(section.path(), run))
				h.mux.Handle(http.MethodGet+" "+target, h.guard(section.path(), backToPage))
			}
		}
	}
	return h
}
