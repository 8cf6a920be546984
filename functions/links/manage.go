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

// notices are looked up by a key in the query, so that a link can't put its own text on the page.
var notices = map[string]string{
	"unlinked":   "That key is not linked any more.",
	"deleted":    "Your data is deleted, and you are signed out.",
	"name-gone":  "Your username is deleted, and you are signed out. The revocation stays, with your account's id and keys.",
	"signed-out": "You are signed out.",
}

func (h *handler) startSession(w http.ResponseWriter, r *http.Request, id protocol.DiscordID) error {
	session, err := h.links.SignIn(r.Context(), id)
	if err != nil {
		return err
	}
	sessionCookie.set(w, r, session)
	h.pages.Redirect(w, managePath)
	return nil
}

func (h *handler) manage(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, session := r.Context(), sessionCookie.get(r)
	page := managePage{Notice: notices[r.URL.Query().Get("done")], Retention: players.Retention}
	page.On, err = h.secrets.LinkingOn(ctx)
	if err != nil {
		return err
	}
	id, err := h.links.SignedIn(ctx, session)
	if err != nil {
		return err
	}
	if id != 0 {
		page.Account, err = h.links.Account(ctx, id)
		if err != nil {
			return err
		}
		page.Alert, err = h.links.Alert(ctx, id)
		if err != nil {
			return err
		}
		page.Token = html.FormToken(session)
	}
	return h.manageView.Render(w, html.Page{Title: "Your links"}, page)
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
		id, err := h.links.SignedIn(r.Context(), session)
		if err != nil {
			return err
		}
		r.PostForm, _ = url.ParseQuery(string(body)) // a malformed form has no token
		if id == 0 || !html.ValidFormToken(session, r.PostForm.Get("token")) {
			page := managePage{On: true, Expired: true, Retention: players.Retention}
			return h.manageView.Render(w, html.Page{Title: "Your links", Status: http.StatusForbidden}, page)
		}
		notice, err := do(w, r, id)
		if err == nil {
			h.pages.Redirect(w, managePath+"?done="+notice)
		}
		return err
	}
}

func (h *handler) unlink(_ http.ResponseWriter, r *http.Request, id protocol.DiscordID) (string, error) {
	return "unlinked", h.links.UnlinkOwn(r.Context(), id, protocol.KeyID(r.PostForm.Get("key")))
}

func (h *handler) deleteData(w http.ResponseWriter, r *http.Request, id protocol.DiscordID) (string, error) {
	revoked, err := h.links.DeleteData(r.Context(), id)
	if err != nil {
		return "", err
	}
	_, err = h.signOut(w, r, id)
	if revoked {
		return "name-gone", err
	}
	return "deleted", err
}

func (h *handler) signOut(w http.ResponseWriter, r *http.Request, _ protocol.DiscordID) (string, error) {
	sessionCookie.set(w, r, "")
	return "signed-out", h.links.SignOut(r.Context(), sessionCookie.get(r))
}
