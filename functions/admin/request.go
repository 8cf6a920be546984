package admin

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// The fields that frame.html adds to forms.
const (
	formKeyField   = "form_key"
	seenField      = "seen"
	confirmedField = "confirmed"
)

// request is one request to the admin pages, and what its answer will show.
type request struct {
	handler *handler
	ctx     context.Context
	w       http.ResponseWriter
	raw     *http.Request

	session sessions.Session
	formKey string
	form    url.Values
	action  string // the name of the action that was posted
	actedOn string // the name of what it acts on, for the banner
	// path is the page's, without the base path. An action changes it to redirect elsewhere.
	path string
	// totals returns the counts of the live servers, which it reads once.
	totals func() (status.Totals, error)

	damage atomic.Pointer[store.Damage] // the first damaged item that the page has left out

	tab, title string
	status     int
	notice     *notice
	seen       string // the fingerprint of what the page shows: see checkSeen
}

func (h *handler) newRequest(w http.ResponseWriter, r *http.Request) *request {
	req := &request{handler: h, ctx: r.Context(), w: w, raw: r, path: r.URL.EscapedPath()}
	req.ctx = store.OnDamage(req.ctx, func(damage *store.Damage) {
		damage.Log(h.log)
		req.damage.CompareAndSwap(nil, damage)
	})
	req.totals = sync.OnceValues(func() (status.Totals, error) { return h.status.Totals(req.ctx) })
	return req
}

func (req *request) actor() audit.Actor { return req.session.Actor() }

func (req *request) field(name string) string { return strings.TrimSpace(req.form.Get(name)) }

// number returns a field that must be a whole number from low to high.
func (req *request) number(name string, low, high int) (int, error) {
	n, err := strconv.Atoi(req.field(name))
	if err != nil || n < low || n > high {
		return 0, protocol.BadField(name, "must be a whole number from %d to %d", low, high)
	}
	return n, nil
}

func (req *request) refuse(refusal *protocol.Error) {
	req.status, req.notice = refusal.Code.Status(), &notice{Tone: toneDanger, Text: sentence(refusal.Message)}
}

// keptQuery returns the part of the request's query that holds a search, with its "?", or "". A row's page
// and every form pass it on, so that an admin gets back to the results that they came from.
func (req *request) keptQuery() string {
	query := req.raw.URL.Query()
	maps.DeleteFunc(query, func(key string, values []string) bool {
		return values[0] == "" || !slices.Contains([]string{"q", "show", "from", "after", "page", "address"}, key)
	})
	return strings.TrimSuffix("?"+query.Encode(), "?")
}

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
