package admin

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// tone is the class of a notice or a badge.
type tone string

const (
	toneOK     tone = "ok"
	toneWarn   tone = "warn"
	toneDanger tone = "danger"
)

// notice is the message at the top of a page.
type notice struct {
	Tone          tone
	Name          string // of what an action acted on
	Text, Warning string
	ShowInput     bool // show what was typed beside it
}

// templateData is what a page's template is given.
type templateData[T any] struct {
	Data    T
	Session sessions.Session
	Notice  *notice
	FormKey string
	PageID  string
	Seen    string
	req     *request
}

func render[T any](req *request, view *html.View[templateData[T]], data T) error {
	if req.notice == nil && req.raw.Method == http.MethodGet {
		req.notice = req.takeOutcome()
	}
	if damage := req.damage.Load(); damage != nil && req.notice == nil {
		req.notice = &notice{Tone: toneWarn, Text: sentence(damage.Error())}
	}
	page := html.Page{Title: req.title, Status: req.status}
	if req.session.ID != "" {
		for _, section := range req.handler.sections {
			page.Tabs = append(page.Tabs, html.Tab{
				Label: section.label, Path: section.path(), Current: section.path() == req.tab,
			})
		}
	}
	return view.Render(req.w, page, templateData[T]{
		Data: data, Session: req.session, Notice: req.notice, FormKey: req.formKey, Seen: req.seen, req: req,
		PageID: html.NewPageID(),
	})
}

// Self returns the page's URL.
func (d templateData[T]) Self() string { return d.req.handler.mux.URL(d.req.path) }

// Action returns the URL of one of the page's actions.
func (d templateData[T]) Action(name string) string { return d.Self() + "/" + name + d.Query() }

// Query returns the search that led to the page, for a URL that should keep it.
func (d templateData[T]) Query() string { return d.req.keptQuery() }

// BackToSearch returns the URL of the results that led to a row's page, or "" on any other page.
func (d templateData[T]) BackToSearch() string {
	if d.req.tab == "" || d.req.path == d.req.tab || d.Query() == "" {
		return ""
	}
	return d.req.handler.mux.URL(d.req.tab) + d.Query()
}

// Posted returns the name of the action that was posted, if one was.
func (d templateData[T]) Posted() string { return d.req.action }

// Typed returns what was typed into a field of an action that was refused, or else fallback.
func (d templateData[T]) Typed(action, name, fallback string) string {
	if d.req.action != action {
		return fallback
	}
	return d.req.form.Get(name)
}

type field struct{ Name, Value string }

// Label returns the field's name, for people.
func (f field) Label() string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(f.Name, "_", " ")), ".")
}

// Fields returns the fields that were posted, except the hidden ones that frame.html adds.
func (d templateData[T]) Fields() (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(d.req.form)) {
		for _, value := range d.req.form[name] {
			if value != "" && !slices.Contains([]string{formKeyField, html.PageField, seenField, confirmedField}, name) {
				fields = append(fields, field{name, value})
			}
		}
	}
	return fields
}

// fail answers with a page that says what went wrong, and keeps what was typed.
func (h *handler) fail(req *request, err error) error {
	refusal, refused := errors.AsType[*protocol.Error](err)
	title := "That didn't work"
	switch {
	case store.IsDamage(err):
		h.log.Error("an admin's request failed", "error", err)
		refusal = protocol.Refuse(protocol.CodeInternal, "%v", err)
	case errors.Is(err, sessions.ErrRoleUnknown):
		h.log.Warn("an admin's request was refused", "error", err)
		title = "Discord can't be reached"
		refusal = protocol.Refuse(protocol.CodeUnavailable,
			`your admin role could not be confirmed, so nothing was done. `+
				`You are still signed in: reload in a moment, or sign in with "opence-master login"`)
	case !refused:
		h.log.Error("a request failed", "route", req.raw.Pattern, "error", err)
		title = "The master failed"
		refusal = protocol.Refuse(protocol.CodeInternal, "something went wrong in the master, and its log says more")
		if req.action != "" {
			refusal.Message += ". The audit trail shows whether your change was made"
		}
	case refusal.Code == protocol.CodeNotFound:
		title = "Nothing here"
	}
	req.refuse(refusal)
	req.title, req.notice.ShowInput = title, true
	return render(req, h.failureView, title)
}
