package pages

import (
	"fmt"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type publisherPage struct {
	Name, Since string
	Status      protocol.Status
	Table       table
}

func (h *handler) publisher() pageFunc {
	view := html.Parse[publisherPage](h.mux, templates, "templates/publisher.html", "templates/table.html")
	// A publisher that only an untrusted peer has named counts as unknown too.
	unknown := protocol.Refuse(protocol.CodeNotFound, "this master has no such publisher")
	return func(r *http.Request) (*api.Body, error) {
		q, err := parseQuery(r.URL.Query())
		if err != nil {
			return nil, err
		}
		p, err := h.registry.Publisher(r.Context(), protocol.PublisherID(r.PathValue("id")))
		if err != nil && protocol.CodeOf(err) != protocol.CodeNotFound {
			return nil, err
		}
		status := h.registry.Standing(p).Status
		if status == "" {
			return nil, unknown
		}
		snapshot, err := h.listCache.Snapshot(r.Context())
		if err != nil {
			return nil, err
		}
		content := publisherPage{
			Name: p.Name, Since: time.Unix(p.Since, 0).UTC().Format("January 2006"), Status: status,
			Table: h.newTable(snapshot.OfPublisher(p.ID), snapshot.Time, q, "/publishers/"+string(p.ID)),
		}
		content.Table.OnePublisher = true
		page := html.Page{Title: p.Name}
		if status == protocol.Approved {
			page.Description = fmt.Sprintf("The OpenCE games that %s is running now.", p.Name)
		}
		return view.Public(page, content)
	}
}
