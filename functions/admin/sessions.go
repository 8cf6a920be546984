package admin

import (
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

func (s *site) sessionsSection() section {
	return section{
		label: "Sessions",
		pages: []page{newPage(s, home+"/sessions", "Sessions", "sessions.html", s.listSessions,
			action{name: "end", do: func(v *visit) (audit.Outcome, error) { return s.endSession(v, sessions.ID(v.field("session"))) }},
			action{name: "sign-out", do: func(v *visit) (audit.Outcome, error) { return s.endSession(v, v.session.ID) }},
			action{name: "end-all", do: s.endAllSessions, ask: askToEndAllSessions})},
	}
}

func (s *site) listSessions(v *visit) (l listing[sessions.Session], err error) {
	search, err := parseSearch(v.r.URL.Query())
	if err != nil {
		return l, err
	}
	all, err := s.sessions.List(v.ctx)
	return paginate(search, all), err
}

func (s *site) endSession(v *visit, id sessions.ID) (audit.Outcome, error) {
	ended, err := s.sessions.End(v.ctx, v.actor(), id)
	if err != nil {
		return audit.Outcome{}, err
	}
	if id == v.session.ID {
		v.leave()
		return audit.Outcome{Changed: true, Summary: "you are signed out"}, nil
	}
	return audit.Outcome{Changed: true, Summary: fmt.Sprintf("ended session %s of %s", id, ended.Person.Name)}, nil
}

func askToEndAllSessions(*visit) (question, error) {
	return question{
		Title:       "Sign everyone out?",
		Consequence: "Every session ends, yours too, and no sign-in link that is still unused will work. Each admin needs a new link.",
		Button:      "Sign everyone out",
	}, nil
}

func (s *site) endAllSessions(v *visit) (audit.Outcome, error) {
	ended, err := s.sessions.EndAll(v.ctx, v.actor())
	if err != nil {
		return audit.Outcome{}, err
	}
	v.leave()
	return audit.Outcome{Changed: true, Summary: "ended " + html.Count(ended, "session") + ", and voided every unused link"}, nil
}

// leave sends the browser of a session that has ended to the sign-in page.
func (v *visit) leave() {
	v.setCookie(sessionCookie, "", 0)
	v.path = sessions.LoginPath
}
