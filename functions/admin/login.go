package admin

import (
	"errors"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

type loginPage struct {
	Token          sessions.Token // of a link that is still good
	Person         audit.Actor    // whose link that is
	Discord        bool           // the bot gives out sign-in links too
	LinkLife, Life time.Duration
}

func (h *handler) renderLogin(req *request, token sessions.Token, person audit.Actor) error {
	req.title = "Sign in"
	discord := h.settings.Discord.Enabled() && len(h.settings.Discord.AdminRoles) > 0
	return render(req, h.loginView, loginPage{
		Token: token, Person: person, Discord: discord, LinkLife: sessions.LinkLife, Life: sessions.Life,
	})
}

// showLogin says how to get a link, or offers to use one. It doesn't use the link up,
// because chat programs open links to preview them.
func (h *handler) showLogin(w http.ResponseWriter, r *http.Request) error {
	req := h.newRequest(w, r)
	token := sessions.Token(r.URL.Query().Get(sessions.TokenField))
	if err := api.CallerOf(r).RequireTLS(); err != nil {
		req.notice = &notice{Tone: toneWarn, Text: sentence(err.Error())}
	} else if token != "" {
		var person audit.Actor
		err := h.tokens.check(req, token, func() (err error) {
			person, err = h.sessions.LinkOwner(req.ctx, token)
			return err
		})
		if err == nil {
			return h.renderLogin(req, token, person)
		}
		if !errors.Is(err, sessions.ErrBadLink) {
			return err
		}
		req.notice = &notice{Tone: toneWarn, Text: sentence(err.Error())}
	}
	return h.renderLogin(req, "", audit.Actor{})
}

func (h *handler) signIn(w http.ResponseWriter, r *http.Request) error {
	req := h.newRequest(w, r)
	if err := h.checkAndReadForm(req); err != nil {
		return err
	}
	var token sessions.Token
	link := sessions.Token(req.field(sessions.TokenField))
	err := h.tokens.check(req, link, func() (err error) {
		token, err = h.sessions.SignIn(req.ctx, link, sessions.Browser{
			PageID: req.field(html.PageField), Session: sessions.Token(req.cookie(sessionCookie)),
		})
		return err
	})
	if errors.Is(err, sessions.ErrBadLink) {
		req.refuse(protocol.Refuse(protocol.CodeUnauthorized, "%v", err))
		return h.renderLogin(req, "", audit.Actor{})
	}
	if err != nil {
		return err
	}
	h.tokens.known.Add(token)
	req.setCookie(sessionCookie, string(token), sessions.Life)
	h.mux.Redirect(w, home)
	return nil
}

// askToSignIn shows the sign-in page without redirecting, so that a reload works after signing in.
func (h *handler) askToSignIn(req *request, token sessions.Token, why error) error {
	req.status = http.StatusUnauthorized
	if token != "" || req.raw.Method == http.MethodPost {
		req.notice = &notice{Tone: toneWarn, Text: sentence(why.Error()), ShowInput: true}
	}
	return h.renderLogin(req, "", audit.Actor{})
}
