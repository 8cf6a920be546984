package html

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"maps"
	"net/http"

	"github.com/opence-serverless/master/shared/web/api"
)

//go:embed templates
var templates embed.FS

const htmlType = "text/html; charset=utf-8"

// Page is what the layout needs to know of a page.
type Page struct {
	Title       string
	Description string // for search engines and link previews; a page without one is not indexed
	Status      int    // 0 is 200
	Section     string // the path of the header's link that the page belongs under
	Tabs        []Tab  // secondary navigation
}

// Tab is one link of the secondary navigation.
type Tab struct {
	Label   string
	Path    string // without the base path
	Current bool
}

// View is a template that shows a T inside the layout.
type View[T any] struct {
	mux      *Mux
	template *template.Template
}

// layoutData is what the layout is executed with.
type layoutData[T any] struct {
	Page
	Master, Operator, Version string
	Content                   T
}

// Funcs adds functions for the views that are parsed from now on.
func (mux *Mux) Funcs(funcs template.FuncMap) { maps.Copy(mux.funcs, funcs) }

// Parse returns the view whose "content" the named files define. They are
// embedded, so it panics if they don't parse.
func Parse[T any](mux *Mux, files fs.FS, patterns ...string) *View[T] {
	layout := template.Must(template.New("layout.html").Funcs(mux.funcs).ParseFS(templates, "templates/layout.html"))
	return &View[T]{mux, template.Must(layout.ParseFS(files, patterns...))}
}

// Render answers with a page that no cache may keep. It is not compressed,
// since its length would then help to guess any secret in it.
func (v *View[T]) Render(w http.ResponseWriter, page Page, content T) error {
	html, err := v.execute(page, content)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	api.Write(w, cmp.Or(page.Status, http.StatusOK), htmlType, html)
	return nil
}

// Public returns a page that is the same for everyone, to be served many times.
func (v *View[T]) Public(page Page, content T) (*api.Body, error) {
	html, err := v.execute(page, content)
	return api.NewBody(htmlType, html), err
}

func (v *View[T]) execute(page Page, content T) ([]byte, error) {
	var html bytes.Buffer
	settings := v.mux.env.Settings
	err := v.template.ExecuteTemplate(&html, "layout", layoutData[T]{
		Page: page, Master: settings.Name, Operator: settings.Operator, Version: v.mux.env.Version, Content: content,
	})
	return html.Bytes(), err
}
