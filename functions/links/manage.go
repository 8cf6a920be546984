package links

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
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
	Token     string
	Notice    string
	Expired   bool // a form came without a good session
	Retention time.Duration
}

// notices are chosen by the query, which therefore can't put its own words on the page.
var notices = map[string]string{
	"unlinked":   "That key is not linked any more.",
	"deleted":    "Your data is deleted, and you are signed out.",
	"name-gone":  "Your username is deleted, and you are signed out. The revocation stays, with your account's id and keys.",
	"signed-out": "You are signed out.",
}

// formToken is what a session's forms carry, and another site's can't.
func formToken(session string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("form\n"+session)))
}

func (f *function) startSession(w http.ResponseWriter, r *http.Request, id protocol.DiscordID) error {
	session, err := f.Links().SignIn(r.Context(), id)
	if err != nil {
		return err
	}
	sessionCookie.set(w, r, session)
	f.pages.Redirect(w, managePath)
	return nil
}

func (f *function) manage(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, session := r.Context(), sessionCookie.get(r)
	page := managePage{Notice: notices[r.URL.Query().Get("done")], Retention: players.Retention}
	if page.On, err = f.LinkingOn(ctx); err != nil {
		return err
	}
	id, err := f.Links().SignedIn(ctx, session)
	if err != nil {
		return err
	}
	if id != 0 {
		if page.Account, err = f.Links().Account(ctx, id); err != nil {
			return err
		}
		page.Token = formToken(session)
	}
	return f.manageView.Render(w, html.Page{Title: "Your links"}, page)
}

// action does what a signed-in player's form asks, and returns the notice that says so.
type action func(w http.ResponseWriter, r *http.Request, id protocol.DiscordID, form url.Values) (notice string, err error)

func (f *function) act(do action) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := api.ReadBody(r, maxForm)
		if err != nil {
			return err
		}
		session := sessionCookie.get(r)
		id, err := f.Links().SignedIn(r.Context(), session)
		if err != nil {
			return err
		}
		form, _ := url.ParseQuery(string(body)) // a malformed form has no token
		if id == 0 || subtle.ConstantTimeCompare([]byte(form.Get("token")), []byte(formToken(session))) != 1 {
			page := managePage{On: true, Expired: true, Retention: players.Retention}
			return f.manageView.Render(w, html.Page{Title: "Your links", Status: http.StatusForbidden}, page)
		}
		notice, err := do(w, r, id, form)
		if err == nil {
			f.pages.Redirect(w, managePath+"?done="+notice)
		}
		return err
	}
}

func (f *function) unlink(_ http.ResponseWriter, r *http.Request, id protocol.DiscordID, form url.Values) (string, error) {
	return "unlinked", f.Links().Release(r.Context(), id, protocol.KeyID(form.Get("key")))
}

func (f *function) forget(w http.ResponseWriter, r *http.Request, id protocol.DiscordID, form url.Values) (string, error) {
	revoked, err := f.Links().Forget(r.Context(), id)
	if err != nil {
		return "", err
	}
	if _, err = f.signOut(w, r, id, form); revoked {
		return "name-gone", err
	}
	return "deleted", err
}

func (f *function) signOut(w http.ResponseWriter, r *http.Request, _ protocol.DiscordID, _ url.Values) (string, error) {
	sessionCookie.set(w, r, "")
	return "signed-out", f.Links().SignOut(r.Context(), sessionCookie.get(r))
}
