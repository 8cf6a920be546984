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
	// concerns returns what the overview should draw attention to. It may be nil.
	concerns func(*visit) ([]concern, error)
}

func (s section) path() string { return s.pages[0].path }

// concern is something that needs an admin.
type concern struct {
	Text   string
	Detail string
	Path   string // of the page that deals with it, if one does
	Urgent bool   // something is broken, and not merely waiting
}

// page is one page, with the actions of its forms.
type page struct {
	path    string // a pattern of http.ServeMux's
	show    func(*visit) error
	actions []action
}

// newPage returns a page that shows what load returns. Its file defines the
// template "page", which is given a screen[T].
func newPage[T any](s *site, path, title, file string, load func(*visit) (T, error), actions ...action) page {
	view := parse[T](s, file)
	return page{path: path, actions: actions, show: func(v *visit) error {
		v.title = title
		data, err := load(v)
		if err != nil {
			return err
		}
		return render(v, view, data)
	}}
}

func parse[T any](s *site, file string) *html.View[screen[T]] {
	return html.Parse[screen[T]](s.mux, templates, "templates/frame.html", "templates/"+file)
}

// action is what a form does. It is posted to its page's path, a slash and its name.
type action struct {
	name string
	do   func(*visit) (audit.Outcome, error)
	// ask is set if the action can't be undone: do is then called only once its
	// question has been answered. It should refuse what do would refuse.
	ask func(*visit) (question, error)
}

// question is what an admin must agree to.
type question struct {
	Title       string
	Consequence string
	Button      string
}

// backToPage answers a GET of an action's URL. A refusal or a question is shown
// there, so that page's search, its paging and the address bar all lead to it.
func backToPage(v *visit) error {
	page := path.Dir(v.path) + "?" + v.r.URL.Query().Encode()
	v.site.mux.Redirect(v.w, strings.TrimSuffix(page, "?"))
	return nil
}

// act runs an action. After a success the browser is sent back to the page,
// which shows the outcome; a refusal shows the page with what was typed.
func (s *site) act(v *visit, p page, a action) error {
	v.action, v.path = a.name, path.Dir(v.path)
	var err error
	if a.ask != nil && v.field(confirmedField) == "" {
		var q question
		if q, err = a.ask(v); err == nil {
			v.title, v.seen = q.Title, v.field(seenField)
			return render(v, s.confirmation, q)
		}
	} else {
		var outcome audit.Outcome
		if outcome, err = a.do(v); err == nil {
			v.tell(outcome)
			s.mux.Redirect(v.w, v.path)
			return nil
		}
	}
	refusal, refused := errors.AsType[*protocol.Error](err)
	if !refused {
		return err
	}
	v.refuse(refusal)
	// The form may no longer be on the page that it was typed into.
	v.notice.Echo = v.status != http.StatusBadRequest
	return p.show(v)
}
