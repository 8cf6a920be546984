package html

import (
	_ "embed"
	"fmt"
	"net/http"

	"github.com/opence-serverless/master/shared/web/api"
)

var (
	//go:embed static/site.css
	stylesheet []byte
	//go:embed static/site.js
	script []byte
	//go:embed static/history.css
	historyStylesheet []byte
	//go:embed static/history.js
	historyScript []byte
	//go:embed static/icon.svg
	icon []byte
)

var statics = map[string]*api.Body{
	"site.css":    api.NewBody("text/css; charset=utf-8", stylesheet),
	"site.js":     api.NewBody("text/javascript; charset=utf-8", script),
	"history.css": api.NewBody("text/css; charset=utf-8", historyStylesheet),
	"history.js":  api.NewBody("text/javascript; charset=utf-8", historyScript),
	"icon.svg":    api.NewBody("image/svg+xml", icon),
}

// staticURL returns a static file's link, which changes whenever the file does.
func (mux *Mux) staticURL(name string) (string, error) {
	file := statics[name]
	if file == nil {
		return "", fmt.Errorf("there is no static file %q", name)
	}
	return mux.URL("/static/" + file.Hash() + "/" + name), nil
}

// HandleStatic adds the route of the files that the layout links to. One function serves them for all.
func (mux *Mux) HandleStatic() {
	mux.Handle("GET /static/{hash}/{name}", func(w http.ResponseWriter, r *http.Request) error {
		switch file := statics[r.PathValue("name")]; {
		case file == nil:
			return ErrNotFound
		case file.Hash() == r.PathValue("hash"):
			file.Serve(w, r, "public, max-age=31536000, immutable")
		default:
			// During a deploy, a page of one release asks the other for its
			// files. These will do, but must not be kept under that hash.
			file.Serve(w, r, "no-store")
		}
		return nil
	})
}
