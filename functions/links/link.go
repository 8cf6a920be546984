package links

import (
	"cmp"
	"context"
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
	Code, ConsentURL string
	Rules            config.Links
	Invite           string
}

type linkedPage struct {
	Name      string
	Retention time.Duration
	MaxKeys   int
	Unlinked  []players.Key // to make room
}

type refusedPage struct {
	Message string
	Refusal protocol.Code
	Invite  string
	Retry   string // Discord's page, for the same sign-in
}

// retryable is a refusal that another visit to Discord may get past.
type retryable struct {
	error
	consentURL string
}

func (r retryable) Unwrap() error { return r.error }

// showRefusal shows a step's refusal on a page that tells a player how to go on.
func (h *handler) showRefusal(step api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		err := step(w, r)
		refusal, refused := errors.AsType[*protocol.Error](err)
		if !refused {
			return err
		}
		page, status := refusedPage{Message: html.Sentence(refusal), Refusal: refusal.Code}, refusal.Code.Status()
		if refusal.Code == protocol.CodeUnauthorized { // signed in, but against the master's rules
			page.Invite, status = h.settings.Discord.Invite, http.StatusForbidden
		}
		if again, ok := errors.AsType[retryable](err); ok {
			page.Retry = again.consentURL
		}
		return h.refusedView.Render(w, html.Page{Title: "That didn't go through", Status: status}, page)
	}
}

// confirm shows the game's code, and leads to Discord.
func (h *handler) confirm(w http.ResponseWriter, r *http.Request) error {
	client, err := h.oauthConfig(r.Context())
	if err != nil {
		return err
	}
	request, err := protocol.ToLink.Verify(r.URL.Query(), h.identity.KeyID(), h.now().Unix())
	if err != nil {
		return err
	}
	consentURL, err := h.beginOAuth(w, r, client, players.OAuthState{Key: request.Key})
	if err != nil {
		return err
	}
	return h.confirmView.Render(w, html.Page{Title: "Link your Discord account", Section: managePath}, confirmPage{
		Code: request.Code(), ConsentURL: consentURL, Rules: h.settings.Links, Invite: h.settings.Discord.Invite,
	})
}

// signIn leads to Discord, and back to the player's links.
func (h *handler) signIn(w http.ResponseWriter, r *http.Request) error {
	client, err := h.oauthConfig(r.Context())
	if err != nil {
		return err
	}
	consentURL, err := h.beginOAuth(w, r, client, players.OAuthState{})
	if err == nil {
		http.Redirect(w, r, consentURL, http.StatusSeeOther)
	}
	return err
}

// beginOAuth stores a pending sign-in for this browser, and returns the URL of Discord's consent page.
func (h *handler) beginOAuth(
	w http.ResponseWriter, r *http.Request, client *oauth2.Config, pending players.OAuthState,
) (string, error) {
	browser := cmp.Or(browserCookie.get(r), rand.Text()) // kept, so that a second tab doesn't invalidate the first
	state, err := h.accounts.BeginOAuth(r.Context(), browser, pending)
	if err != nil {
		return "", err
	}
	browserCookie.set(w, r, browser)
	return client.AuthCodeURL(state, oauth2.SetAuthURLParam("prompt", "consent")), nil
}

// callback finishes the sign-in of a browser that is back from Discord.
func (h *handler) callback(w http.ResponseWriter, r *http.Request) error {
	ctx, query := r.Context(), r.URL.Query()
	client, err := h.oauthConfig(ctx)
	if err != nil {
		return err
	}
	pending, err := h.accounts.FinishOAuth(ctx, browserCookie.get(r), query.Get("state"))
	if err != nil {
		return err
	}
	if query.Get("code") == "" {
		return protocol.Refuse(protocol.CodeSchema, "the sign-in was cancelled at Discord")
	}
	player, err := h.exchangeCode(ctx, client, query.Get("code"))
	if err == nil && !pending.Key.IsZero() {
		player.InGuild, err = h.inGuild(ctx, player.ID)
	}
	if protocol.CodeOf(err) == protocol.CodeUnavailable {
		// The state and the code are spent, so reloading this page could not work.
		consentURL, beginErr := h.beginOAuth(w, r, client, pending)
		return cmp.Or[error](beginErr, retryable{err, consentURL})
	}
	if err != nil {
		return err
	}
	if pending.Key.IsZero() {
		return h.startSession(w, r, player.ID)
	}
	dropped, err := h.link(ctx, player, pending.Key)
	if err != nil {
		return err
	}
	return h.linkedView.Render(w, html.Page{Title: "Linked", Section: managePath}, linkedPage{
		Name: player.Name, Retention: players.Retention, MaxKeys: h.settings.Links.MaxKeys, Unlinked: dropped,
	})
}

// link links a key, and returns the keys that the account lost by it.
func (h *handler) link(ctx context.Context, player players.Player, key protocol.PublicKey) ([]players.Key, error) {
	before, err := h.accounts.Account(ctx, player.ID)
	if err != nil {
		return nil, err
	}
	if err := h.accounts.Link(ctx, player, key); err != nil {
		return nil, err
	}
	after, err := h.accounts.Account(ctx, player.ID)
	return before.KeysNotIn(after), err
}
