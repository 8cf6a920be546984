package links

import (
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/web/api"
)

// cookie is a random secret that a browser keeps for a while.
type cookie struct {
	name string
	life time.Duration
}

var (
	browserCookie = cookie{"opence-link", players.SignInLife}
	sessionCookie = cookie{"opence-player", players.SessionLife}
)

// of returns the cookie as r's browser knows it. The prefix keeps a sibling
// domain from planting one. Only loopback, which may be plain HTTP, goes without.
func (c cookie) of(r *http.Request) *http.Cookie {
	// Lax, since the browser comes back from Discord with it.
	known := &http.Cookie{Name: c.name, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if r.TLS != nil || !api.CallerOf(r).Address.IsLoopback() {
		known.Name, known.Secure = "__Host-"+c.name, true
	}
	return known
}

// get returns the secret, or "".
func (c cookie) get(r *http.Request) string {
	sent, err := r.Cookie(c.of(r).Name)
	if err != nil {
		return ""
	}
	return sent.Value
}

// set gives the browser a secret or, with "", takes it away.
func (c cookie) set(w http.ResponseWriter, r *http.Request, secret string) {
	given := c.of(r)
	given.Value, given.MaxAge = secret, int(c.life.Seconds())
	if secret == "" {
		given.MaxAge = -1
	}
	http.SetCookie(w, given)
}
