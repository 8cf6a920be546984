package links

import (
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

// cookie is a value that a browser keeps for a while.
type cookie struct {
	name string
	life time.Duration
}

var (
	browserCookie = cookie{"opence-link", players.OAuthTTL}
	sessionCookie = cookie{"opence-player", players.SessionTTL}
	// noticeCookie takes a form's outcome to the next page. In the URL, a reload or a bookmark would show it again.
	noticeCookie = cookie{"opence-notice", players.RepeatWindow}
)

// of returns the cookie as r's browser knows it. The prefix keeps a sibling
// domain from planting one. Only loopback, which may be plain HTTP, goes without.
func (c cookie) of(r *http.Request) html.Cookie {
	if r.TLS == nil && api.CallerOf(r).Address.IsLoopback() {
		return html.Cookie{Name: c.name, Path: "/"}
	}
	return html.Cookie{Name: "__Host-" + c.name, Path: "/", Secure: true}
}

// get returns the value, or "".
func (c cookie) get(r *http.Request) string { return c.of(r).Get(r) }

// set gives the browser a value or, with "", takes it away.
func (c cookie) set(w http.ResponseWriter, r *http.Request, value string) {
	c.of(r).Set(w, value, c.life)
}
