package admin

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/web/api"
)

type cookieKind string

const (
	sessionCookie cookieKind = "admin"
	outcomeCookie cookieKind = "outcome"
)

// cookieName holds the master's key id, because masters on one host share cookies whatever their ports.
func (s *site) cookieName(kind cookieKind) string {
	return "opence_" + string(kind) + "_" + string(s.Key.ID())
}

func (v *visit) cookie(kind cookieKind) string {
	cookie, err := v.r.Cookie(v.site.cookieName(kind))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie sets a cookie, or with an empty value, removes it.
func (v *visit) setCookie(kind cookieKind, value string, life time.Duration) {
	cookie := &http.Cookie{
		Name: v.site.cookieName(kind), Value: value, Path: v.site.mux.URL(home), MaxAge: int(life.Seconds()),
		Secure: !plainLoopback(v.r), HttpOnly: true, SameSite: http.SameSiteLaxMode, // Lax, so that a link in Discord opens its page
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(v.w, cookie)
}

// plainLoopback reports whether the browser itself used plain HTTP, by which
// some take no Secure cookie. A form's Origin reveals a proxy that adds no header.
func plainLoopback(r *http.Request) bool {
	https := r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	return !https && api.CallerOf(r).Address.IsLoopback()
}

// tell leaves an outcome for the next page to show.
func (v *visit) tell(o audit.Outcome) {
	const longest = 500 // so that both, escaped, fit a cookie's 4 KB
	cut := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), longest)], "") }
	values := url.Values{"summary": {cut(o.Summary)}, "warning": {cut(o.Warning)}}
	if o.Changed {
		values.Set("changed", "1")
	}
	v.setCookie(outcomeCookie, values.Encode(), time.Minute)
}

// told returns the outcome that tell left, once.
func (v *visit) told() *notice {
	values, _ := url.ParseQuery(v.cookie(outcomeCookie)) // what doesn't parse is left out
	if values.Get("summary") == "" {
		return nil
	}
	v.setCookie(outcomeCookie, "", 0)
	n := &notice{Tone: toneWarn, Text: sentence(values.Get("summary")), Warning: sentence(values.Get("warning"))}
	if values.Has("changed") {
		n.Tone = toneOK
	}
	return n
}
