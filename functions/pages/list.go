package pages

import (
	"net/http"

	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type listPage struct {
	Table      table
	SearchForm searchForm
	Setup      setup
}

func (h *handler) list() pageFunc {
	view := html.Parse[listPage](h.mux, templates, "templates/list.html", "templates/table.html", "templates/setup.html")
	return h.perSnapshot(func(r *http.Request, snapshot *list.Snapshot) (*api.Body, error) {
		q, err := parseQuery(r.URL.Query())
		if err != nil {
			return nil, err
		}
		setup, err := h.setup(r.Context())
		if err != nil {
			return nil, err
		}
		page := html.Page{
			Title: "Live servers", Section: "/",
			Description: "The OpenCE games that are running now, with their maps, modes and players.",
		}
		return view.Public(page, listPage{
			Table:      h.newTable(snapshot, snapshot.Entries, q, "/"),
			SearchForm: newSearchForm(snapshot.Entries, q), Setup: setup,
		})
	})
}
