package admin

import (
	"errors"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/sessions"
)

type loginPage struct {
	Token          sessions.Token // of a link that is still good
	Person         audit.Actor    // whose link that is
	Discord        bool           // gives links too
	LinkLife, Life time.Duration
}

func (s *site) renderLogin(v *visit, token sessions.Token, person audit.Actor) error {
	v.title = "Sign in"
	discord := s.Settings.Discord.Enabled() && len(s.Settings.Discord.AdminRoles) > 0
	return render(v, s.login, loginPage{token, person, discord, sessions.LinkLife, sessions.Life})
}

// showLogin says how to get a link, or offers to use one. It spends nothing,
// because chat programs open links to preview them.
func (s *site) showLogin(w http.ResponseWriter, r *http.Request) error {
	v := s.newVisit(w, r)
	token := sessions.Token(r.URL.Query().Get(sessions.TokenField))
	if err := api.CallerOf(r).RequireTLS(); err != nil {
		v.notice = &notice{Tone: toneWarn, Text: sentence(err.Error())}
	} else if token != "" {
		person, err := s.sessions.Invited(v.ctx, token)
		if err == nil {
			return s.renderLogin(v, token, person)
		}
		if !errors.Is(err, sessions.ErrBadLink) {
			return err
		}
		v.notice = &notice{Tone: toneWarn, Text: sentence(err.Error())}
	}
	return s.renderLogin(v, "", audit.Actor{})
}

func (s *site) signIn(w http.ResponseWriter, r *http.Request) error {
	v := s.newVisit(w, r)
	if err := s.screenRequest(v); err != nil {
		return err
	}
	token, err := s.sessions.SignIn(v.ctx, sessions.Token(v.field(sessions.TokenField)))
	if errors.Is(err, sessions.ErrBadLink) {
		v.refuse(protocol.Refuse(protocol.CodeUnauthorized, "%v", err))
		return s.renderLogin(v, "", audit.Actor{})
	}
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, string(token), sessions.Life)
	s.mux.Redirect(w, home)
	return nil
}

// turnAway answers in place, so that a reload works once the visitor has signed in.
func (s *site) turnAway(v *visit, token sessions.Token, why error) error {
	v.status = http.StatusUnauthorized
	if token != "" || v.r.Method == http.MethodPost {
		v.notice = &notice{Tone: toneWarn, Text: sentence(why.Error()), Echo: true}
	}
	return s.renderLogin(v, "", audit.Actor{})
}
