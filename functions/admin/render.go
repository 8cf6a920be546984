package admin

import (
	"maps"
	"net/http"
	"slices"
	"strings"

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
	Text, Warning string
	ShowInput     bool // show what was typed beside it
}

// templateData is what a page's template is given.
type templateData[T any] struct {
	Data    T
	Session sessions.Session
	Notice  *notice
	FormKey string
	Seen    string
	req     *request
}

func render[T any](req *request, view *html.View[templateData[T]], data T) error {
	if req.notice == nil && req.raw.Method == http.MethodGet {
		req.notice = req.takeOutcome()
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
	})
}

// Self returns the page's URL.
func (d templateData[T]) Self() string { return d.req.handler.mux.URL(d.req.path) }

// Action returns the URL of one of the page's actions.
func (d templateData[T]) Action(name string) string { return d.Self() + "/" + name }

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
		if value := d.req.form.Get(name); value != "" && name != formKeyField && name != seenField &&
			name != confirmedField {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}
