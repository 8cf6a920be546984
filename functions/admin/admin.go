// Package admin serves the admin pages.
//
// The pages come in sections, each defined by one file and named in sections.
// A section never sees a request that has no session, or an action that another
// site sent: see guard.go. Its actions parse a form, call the operation that
// the command line and Discord call, and return that operation's outcome.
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
func sections(s *site) []section {
	return []section{
		s.overviewSection(),
		s.applicationsSection(),
		s.publishersSection(),
		s.serversSection(),
		s.disputesSection(),
		s.peersSection(),
		s.netlistSection(),
		s.linksSection(),
		s.auditSection(),
		s.sessionsSection(),
	}
}

// site is the admin pages of one master.
type site struct {
	*master.Master
	mux      *html.Mux
	sessions *sessions.Sessions
	sections []section

	confirmation *html.View[screen[question]]
	failure      *html.View[screen[string]]
	login        *html.View[screen[loginPage]]
}

// New returns the function.
func New(m *master.Master) master.Function { return master.Function{Handler: newSite(m).mux} }

func newSite(m *master.Master) *site {
	s := &site{Master: m, mux: html.NewMux(m), sessions: sessions.New(m.Store, m.Now)}
	s.mux.Funcs(s.templateFuncs())
	s.confirmation = parse[question](s, "confirm.html")
	s.failure = parse[string](s, "failure.html")
	s.login = parse[loginPage](s, "login.html")

	s.mux.Handle("GET "+sessions.LoginPath, s.showLogin)
	s.mux.Handle("POST "+sessions.LoginPath, s.signIn)
	s.mux.Handle("GET "+home+"/{$}", s.guard(home, func(v *visit) error {
		s.mux.Redirect(v.w, home)
		return nil
	}))
	s.sections = sections(s)
	for _, section := range s.sections {
		for _, p := range section.pages {
			s.mux.Handle(http.MethodGet+" "+p.path, s.guard(section.path(), p.show))
			for _, a := range p.actions {
				target := p.path + "/" + a.name
				s.mux.Handle(http.MethodPost+" "+target, s.guard(section.path(), func(v *visit) error { return s.act(v, p, a) }))
				s.mux.Handle(http.MethodGet+" "+target, s.guard(section.path(), backToPage))
			}
		}
	}
	return s
}
