package pages

import (
	"context"
	"html/template"
	"net/http"

	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

// perSnapshot renders a page once for each snapshot of the list. Every admin's decision brings a new one.
func (h *handler) perSnapshot(render func(*http.Request, *list.Snapshot) (*api.Body, error)) pageFunc {
	return func(r *http.Request) (*api.Body, error) {
		snapshot, err := h.listCache.Snapshot(r.Context())
		if err != nil {
			return nil, err
		}
		return h.bySnapshot.Get(snapshot, r.URL.RequestURI(), func() (*api.Body, error) { return render(r, snapshot) })
	}
}

// perStamp renders a page once for each reading of the history.
func (h *handler) perStamp(render pageFunc) pageFunc {
	return func(r *http.Request) (*api.Body, error) {
		stamp, err := h.history.Stamp(r.Context())
		if err != nil {
			return nil, err
		}
		return h.byStamp.Get(stamp, r.URL.RequestURI(), func() (*api.Body, error) { return render(r) })
	}
}

// historyFragment does the same for the history on a live page, which changes less often than the rest of it.
// The key must not begin with a slash, as a page's does.
func (h *handler) historyFragment(ctx context.Context, key string, render func() (*api.Body, error)) (template.HTML, error) {
	stamp, err := h.history.Stamp(ctx)
	if err != nil {
		return "", err
	}
	body, err := h.byStamp.Get(stamp, key, render)
	if err != nil {
		return "", err
	}
	return template.HTML(body.Bytes()), nil // a template has escaped it
}
