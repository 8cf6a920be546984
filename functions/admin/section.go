package admin

import (
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/html"
)

// section is one tab of the admin pages.
type section struct {
	label string
	pages []page // the tab leads to the first
	// alerts returns what the overview should draw attention to. It may be nil.
	alerts func(*request) ([]alert, error)
}

func (s section) path() string { return s.pages[0].path }

// alert is an item on the overview that needs an admin.
type alert struct {
	Text   string
	Detail string
	Path   string // of the page that deals with it, if one does
	Urgent bool   // something is broken, and not merely waiting
}

// page is one page, with the actions of its forms.
type page struct {
	path    string // a pattern of http.ServeMux's
	show    func(*request) error
	actions []action
}

// newPage returns a page that shows what load returns. Its file defines the
// template "page", which is given a templateData[T].
func newPage[T any](h *handler, path, title, file string, load func(*request) (T, error), actions ...action) page {
	view := parse[T](h, file)
	return page{path: path, actions: actions, show: func(req *request) error {
		req.title = title
		data, err := load(req)
		if err != nil {
			return err
		}
		return render(req, view, data)
	}}
}

func parse[T any](h *handler, file string) *html.View[templateData[T]] {
	return html.Parse[templateData[T]](h.mux, templates, "templates/frame.html", "templates/"+file)
}

// action is what a form does. It is posted to its page's path, a slash and its name.
type action struct {
	name string
	run  actionFunc
	// confirm is set if the action can't be undone, or has effects to show first: run is then called only
	// after the admin has confirmed. It should refuse what run would refuse.
	confirm func(*request) (confirmation, error)
}

type actionFunc func(*request) (audit.Outcome, error)

// actOn returns an action that calls run on what load returns, unless load refuses.
func actOn[T any](load func(*request) (T, error), run func(*request, T) (audit.Outcome, error)) actionFunc {
	return func(req *request) (audit.Outcome, error) {
		subject, err := load(req)
		if err != nil {
			return audit.Outcome{}, err
		}
		return run(req, subject)
	}
}

// confirmation is the text of the page that asks an admin to confirm an action.
type confirmation struct {
	Title       string
	Consequence string
	Items       []string // listed after the consequence
	Warning     string
	Button      string
	Reversible  bool // the page then leaves the form's fields to Title and Consequence
}

// backToPage redirects a GET of an action's URL to the action's page. A refusal or a confirmation
// is shown at that URL, so a search, a paging link or a reload from there asks for it.
func backToPage(req *request) error {
	page := path.Dir(req.path) + "?" + req.raw.URL.Query().Encode()
	req.handler.mux.Redirect(req.w, strings.TrimSuffix(page, "?"))
	return nil
}

// runAction runs a posted action. After a success the browser is sent back to the page,
// which shows the outcome; a refusal shows the page with what was typed.
func (h *handler) runAction(req *request, p page, a action) error {
	req.action, req.path = a.name, path.Dir(req.path)
	var err error
	if a.confirm != nil && req.field(confirmedField) == "" {
		var c confirmation
		c, err = a.confirm(req)
		if err == nil {
			req.title, req.seen = c.Title, req.field(seenField)
			return render(req, h.confirmView, c)
		}
	} else {
		var outcome audit.Outcome
		outcome, err = a.run(req)
		if err == nil {
			req.saveOutcome(outcome)
			h.mux.Redirect(req.w, req.path)
			return nil
		}
	}
	refusal, refused := errors.AsType[*protocol.Error](err)
	if !refused {
		return err
	}
	req.refuse(refusal)
	// The form may no longer be on the page that it was typed into.
	req.notice.ShowInput = req.status != http.StatusBadRequest
	return p.show(req)
}
