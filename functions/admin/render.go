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
	Echo          bool // show what was typed beside it
}

// screen is what a page's template is given.
type screen[T any] struct {
	Data    T
	Session sessions.Session
	Notice  *notice
	FormKey string
	Seen    string
	v       *visit
}

func render[T any](v *visit, view *html.View[screen[T]], data T) error {
	if v.notice == nil && v.r.Method == http.MethodGet {
		v.notice = v.told()
	}
	page := html.Page{Title: v.title, Status: v.status}
	if v.session.ID != "" {
		for _, section := range v.site.sections {
			page.Tabs = append(page.Tabs, html.Tab{Label: section.label, Path: section.path(), Current: section.path() == v.tab})
		}
	}
	return view.Render(v.w, page, screen[T]{data, v.session, v.notice, v.formKey, v.seen, v})
}

// Self returns the page's URL.
func (s screen[T]) Self() string { return s.v.site.mux.URL(s.v.path) }

// Action returns the URL of one of the page's actions.
func (s screen[T]) Action(name string) string { return s.Self() + "/" + name }

// Posted returns the name of the action that was posted, if one was.
func (s screen[T]) Posted() string { return s.v.action }

// Typed returns what was typed into a field of an action that was refused, or else usual.
func (s screen[T]) Typed(action, name, usual string) string {
	if s.v.action != action {
		return usual
	}
	return s.v.form.Get(name)
}

type field struct{ Name, Value string }

// Label returns the field's name, for people.
func (f field) Label() string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(f.Name, "_", " ")), ".")
}

// Fields returns the fields that were posted, but for the frame's own.
func (s screen[T]) Fields() (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(s.v.form)) {
		if value := s.v.form.Get(name); value != "" && name != formKeyField && name != seenField && name != confirmedField {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}
