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

// The fields that the frame adds to forms.
const (
	formKeyField   = "form_key"
	seenField      = "seen"
	confirmedField = "confirmed"
)

// visit is one request.
type visit struct {
	site *site
	ctx  context.Context
	w    http.ResponseWriter
	r    *http.Request

	session sessions.Session
	formKey string
	form    url.Values
	action  string // the name of the one that was posted
	// path is the page's, without the base path. An action changes it to lead elsewhere.
	path string
	// reports returns every server's report, which it reads once.
	reports func() ([]status.Report, error)

	tab, title string
	status     int
	notice     *notice
	seen       string // the fingerprint of what the page shows: see unchanged
}

func (s *site) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{site: s, ctx: r.Context(), w: w, r: r, path: r.URL.EscapedPath()}
	v.reports = sync.OnceValues(func() ([]status.Report, error) { return s.Status.Reports(v.ctx, "") })
	return v
}

func (v *visit) actor() audit.Actor { return v.session.Actor() }

// field returns one field of the form that was posted.
func (v *visit) field(name string) string { return strings.TrimSpace(v.form.Get(name)) }

// number returns a field that must be a whole number from low to high.
func (v *visit) number(name string, low, high int) (int, error) {
	n, err := strconv.Atoi(v.field(name))
	if err != nil || n < low || n > high {
		return 0, protocol.BadField(name, "must be a whole number from %d to %d", low, high)
	}
	return n, nil
}

func (v *visit) refuse(refusal *protocol.Error) {
	v.status, v.notice = refusal.Code.Status(), &notice{Tone: toneDanger, Text: sentence(refusal.Message)}
}
