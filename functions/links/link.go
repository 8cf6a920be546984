package links

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type confirmPage struct {
	Code, Discord string
	Rules         config.Links
	Invite        string
}

type linkedPage struct {
	Name      string
	Retention time.Duration
}

type stoppedPage struct {
	Why     string
	Refusal protocol.Code
	Invite  string
}

// explained shows a step's refusal on a page that tells a player how to go on.
func (f *function) explained(step api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := step(w, r)
		refusal, refused := errors.AsType[*protocol.Error](err)
		if !refused {
			return err
		}
		page, status := stoppedPage{Why: html.Sentence(refusal), Refusal: refusal.Code}, refusal.Code.Status()
		if refusal.Code == protocol.CodeUnauthorized { // signed in, but against the master's rules
			page.Invite, status = f.Settings.Discord.Invite, http.StatusForbidden
		}
		return f.stoppedView.Render(w, html.Page{Title: "That didn't go through", Status: status}, page)
	}
}

// confirm shows the game's code, and leads to Discord.
func (f *function) confirm(w http.ResponseWriter, r *http.Request) error {
	client, err := f.oauth(r.Context())
	if err != nil {
		return err
	}
	request, err := protocol.ToLink.Verify(r.URL.Query(), f.Key.ID(), f.Now().Unix())
	if err != nil {
		return err
	}
	discord, err := f.depart(w, r, client, players.Errand{Key: request.Key})
	if err != nil {
		return err
	}
	return f.confirmView.Render(w, html.Page{Title: "Link your Discord account"}, confirmPage{request.Code(), discord, f.Settings.Links, f.Settings.Discord.Invite})
}

// signIn leads to Discord, and back to the player's links.
func (f *function) signIn(w http.ResponseWriter, r *http.Request) error {
	client, err := f.oauth(r.Context())
	if err != nil {
		return err
	}
	discord, err := f.depart(w, r, client, players.Errand{})
	if err == nil {
		http.Redirect(w, r, discord, http.StatusSeeOther)
	}
	return err
}

// depart ties an errand to the browser, and returns Discord's page for it.
func (f *function) depart(w http.ResponseWriter, r *http.Request, client *oauth2.Config, errand players.Errand) (string, error) {
	browser := cmp.Or(browserCookie.get(r), rand.Text()) // kept, so that a second tab doesn't void the first
	state, err := f.Links().Depart(r.Context(), browser, errand)
	if err != nil {
		return "", err
	}
	browserCookie.set(w, r, browser)
	return client.AuthCodeURL(state, oauth2.SetAuthURLParam("prompt", "consent")), nil
}

// callback finishes the errand of a browser that is back from Discord.
func (f *function) callback(w http.ResponseWriter, r *http.Request) error {
	ctx, query := r.Context(), r.URL.Query()
	client, err := f.oauth(ctx)
	if err != nil {
		return err
	}
	errand, err := f.Links().Return(ctx, browserCookie.get(r), query.Get("state"))
	if err != nil {
		return err
	}
	if query.Get("code") == "" {
		return protocol.Refuse(protocol.CodeSchema, "the sign-in was cancelled at Discord")
	}
	player, err := f.identify(ctx, client, query.Get("code"))
	if err != nil {
		return err
	}
	if errand.Key.IsZero() {
		return f.startSession(w, r, player.ID)
	}
	if player.InGuild, err = f.inGuild(ctx, player.ID); err != nil {
		return err
	}
	if err := f.Links().Link(ctx, player, errand.Key); err != nil {
		return err
	}
	return f.linkedView.Render(w, html.Page{Title: "Linked"}, linkedPage{player.Name, players.Retention})
}
