package admin

import (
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
