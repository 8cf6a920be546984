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

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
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
