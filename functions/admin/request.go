package admin

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/status"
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
	// path is the page's, without the base path. An action changes it to redirect elsewhere.
	path string
	// reports returns every server's report, which it reads once.
	reports func() ([]status.Report, error)

	tab, title string
	status     int
	notice     *notice
	seen       string // the fingerprint of what the page shows: see checkUnchanged
}

func (h *handler) newRequest(w http.ResponseWriter, r *http.Request) *request {
	req := &request{handler: h, ctx: r.Context(), w: w, raw: r, path: r.URL.EscapedPath()}
	req.reports = sync.OnceValues(func() ([]status.Report, error) { return h.status.Reports(req.ctx, "") })
	return req
}

func (req *request) actor() audit.Actor { return req.session.Actor() }

// field returns one field of the form that was posted.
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
