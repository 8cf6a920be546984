// Package admin serves the admin pages.
//
// Each tab is a section, defined in a file of its own and listed in sections.
// A request reaches a section only with a session, and a form only if these
// pages sent it: see guard.go. An action parses its form, calls the same
// operation as the command line and Discord do, and returns the outcome.
package admin

import (
	"embed"
	"net/http"

	"github.com/opence-serverless/master/shared/master"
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
	*master.Master
	mux      *html.Mux
	sessions *sessions.Sessions
	sections []section

	confirmView *html.View[templateData[confirmation]]
	failureView *html.View[templateData[string]]
	loginView   *html.View[templateData[loginPage]]
}

// New returns the function.
func New(m *master.Master) master.Function { return master.Function{Handler: newHandler(m).mux} }

func newHandler(m *master.Master) *handler {
	h := &handler{Master: m, mux: html.NewMux(m), sessions: sessions.New(m.Store, m.Now)}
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
				h.mux.Handle(http.MethodPost+" "+target, h.guard(section.path(), func(req *request) error {
					return h.runAction(req, p, a)
				}))
				h.mux.Handle(http.MethodGet+" "+target, h.guard(section.path(), backToPage))
			}
		}
	}
	return h
}
