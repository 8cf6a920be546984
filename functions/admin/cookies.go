package admin

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type cookieKind string

const (
	sessionCookie cookieKind = "admin"
	outcomeCookie cookieKind = "outcome"
)

// cookieName holds the master's key id, because masters on one host share cookies whatever their ports.
func (h *handler) cookieName(kind cookieKind) string {
	return "opence_" + string(kind) + "_" + string(h.identity.KeyID())
}

func (req *request) cookieOf(kind cookieKind) html.Cookie {
	return html.Cookie{Name: req.handler.cookieName(kind), Path: req.handler.mux.URL(home), Secure: !plainLoopback(req.raw)}
}

func (req *request) cookie(kind cookieKind) string { return req.cookieOf(kind).Get(req.raw) }

// setCookie sets a cookie, or with an empty value, removes it.
func (req *request) setCookie(kind cookieKind, value string, life time.Duration) {
	req.cookieOf(kind).Set(req.w, value, life)
}

// plainLoopback reports whether the browser itself used plain HTTP, over which some
// browsers drop a Secure cookie. A form's Origin reveals a proxy that adds no header.
func plainLoopback(r *http.Request) bool {
	https := r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") ||
		strings.HasPrefix(r.Header.Get("Origin"), "https:")
	return !https && api.CallerOf(r).Address.IsLoopback()
}

// saveOutcome puts an outcome in a cookie, for the page that the browser is redirected to.
func (req *request) saveOutcome(o result) {
	const longest = 500 // so that all, escaped, fit a cookie's 4 KB
	cut := func(text string) string {
		if len(text) <= longest {
			return text
		}
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	values := url.Values{"summary": {cut(o.Summary)}, "warning": {cut(o.Warning)}, "name": {o.Name}}
	if o.Changed {
		values.Set("changed", "1")
	}
	req.setCookie(outcomeCookie, values.Encode(), time.Minute)
}

// takeOutcome returns the outcome that saveOutcome stored, and removes its cookie.
func (req *request) takeOutcome() *notice {
	values, _ := url.ParseQuery(req.cookie(outcomeCookie)) // what doesn't parse is left out
	if values.Get("summary") == "" {
		return nil
	}
	req.setCookie(outcomeCookie, "", 0)
	n := &notice{
		Tone: toneWarn, Name: values.Get("name"),
		Text: sentence(values.Get("summary")), Warning: sentence(values.Get("warning")),
	}
	if values.Has("changed") {
		n.Tone = toneOK
	}
	return n
}
