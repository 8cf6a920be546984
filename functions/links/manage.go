package links

import (
	"net/http"
	"net/url"
	"time"

	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

const (
	managePath = "/link/manage"
	maxForm    = 1 << 10
)

type managePage struct {
	On        bool            // whether anyone can sign in
	Account   players.Account // with no id, nobody is signed in
	Alert     players.Alert
	Token     string
	Notice    string
	Expired   bool // a form came without a good session
	Retention time.Duration
}

const unlinked = "unlinked"

// notices are looked up by the key in noticeCookie.
var notices = map[string]string{
	unlinked:                    "That key is not linked any more.",
	string(players.SignedOut):   "You are signed out.",
	string(players.DataDeleted): "Your data is deleted, and you are signed out everywhere.",
	string(players.NameDeleted): "Your username is deleted, and you are signed out everywhere. " +
		"The revocation stays, with your account's id and keys.",
}

func (h *handler) startSession(w http.ResponseWriter, r *http.Request, id protocol.DiscordID) error {
	session, err := h.accounts.SignIn(r.Context(), id)
	if err != nil {
		return err
	}
	sessionCookie.set(w, r, session)
	h.pages.Redirect(w, managePath)
	return nil
}

func (h *handler) manage(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, session := r.Context(), sessionCookie.get(r)
	page := managePage{Notice: notices[noticeCookie.get(r)], Retention: players.Retention}
	if page.Notice != "" {
		noticeCookie.set(w, r, "")
	}
	page.On, err = h.secrets.LinkingOn(ctx)
	if err != nil {
		return err
	}
	id, err := h.accounts.SignedIn(ctx, session)
	if err != nil {
		return err
	}
	if id != 0 {
		page.Account, err = h.accounts.Account(ctx, id)
		if err != nil {
			return err
		}
		page.Alert, err = h.accounts.Alert(ctx, id)
		if err != nil {
			return err
		}
		page.Token = html.FormToken(session)
	}
	return h.manageView.Render(w, html.Page{Title: "Your links", Section: managePath}, page)
}

// action does what a signed-in player's form asks, and returns the notice that says so. The form is in r.PostForm.
type action func(w http.ResponseWriter, r *http.Request, id protocol.DiscordID) (notice string, err error)

func (h *handler) formHandler(do action) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := api.ReadBody(r, maxForm)
		if err != nil {
			return err
		}
		session := sessionCookie.get(r)
		id, err := h.accounts.SignedIn(r.Context(), session)
		if err != nil {
			return err
		}
		r.PostForm, _ = url.ParseQuery(string(body)) // a malformed form has no token
		var notice string
		if id != 0 && html.ValidFormToken(session, r.PostForm.Get("token")) {
			notice, err = do(w, r, id)
		} else {
			notice, err = h.repeated(r)
		}
		if err != nil {
			return err
		}
		if notice == "" {
			page := html.Page{Title: "Your links", Section: managePath, Status: http.StatusForbidden}
			return h.manageView.Render(w, page, managePage{On: true, Expired: true, Retention: players.Retention})
		}
		noticeCookie.set(w, r, notice)
		h.pages.Redirect(w, managePath)
		return nil
	}
}

// formSecret is the same for a form and its repeat, which may come without the session's cookie.
func formSecret(r *http.Request) string { return r.URL.Path + " " + r.PostForm.Get("token") }

// repeated returns the notice of a form that has just ended its own session, or "".
func (h *handler) repeated(r *http.Request) (string, error) {
	ending, err := h.accounts.EndedBy(r.Context(), formSecret(r))
	return string(ending), err
}

func (h *handler) unlink(_ http.ResponseWriter, r *http.Request, id protocol.DiscordID) (string, error) {
	return unlinked, h.accounts.UnlinkOwn(r.Context(), id, protocol.KeyID(r.PostForm.Get("key")))
}

func (h *handler) deleteData(w http.ResponseWriter, r *http.Request, id protocol.DiscordID) (string, error) {
	ending, err := h.accounts.DeleteAndSignOut(r.Context(), id, formSecret(r))
	if err == nil {
		sessionCookie.set(w, r, "")
	}
	return string(ending), err
}

func (h *handler) signOut(w http.ResponseWriter, r *http.Request, _ protocol.DiscordID) (string, error) {
	sessionCookie.set(w, r, "")
	return string(players.SignedOut), h.accounts.SignOut(r.Context(), sessionCookie.get(r), formSecret(r))
}
