package pages

import (
	"context"
	"html/template"
	"net/http"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

// maxCacheBytes bounds the bodies and keys in one cache. Their gzipped copies add about a fifth.
const maxCacheBytes = 2 << 20

// cache keeps what was rendered from the latest version of some data. The zero cache is empty.
type cache[Version comparable] struct {
	mu      sync.Mutex
	version Version
	bodies  *bodies
}

// get returns the body under key, and renders it if need be. An error is not kept.
func (c *cache[Version]) get(version Version, key string, render func() (*api.Body, error)) (*api.Body, error) {
	c.mu.Lock()
	if c.bodies == nil || c.version != version {
		c.version, c.bodies = version, &bodies{byKey: map[string]*api.Body{}}
	}
	kept := c.bodies
	c.mu.Unlock()

	if body := kept.find(key); body != nil {
		return body, nil
	}
	rendered, err, _ := kept.rendering.Do(key, func() (any, error) {
		if body := kept.find(key); body != nil { // another request has just finished it
			return body, nil
		}
		body, err := render()
		if err == nil {
			kept.add(key, body)
		}
		return body, err
	})
	body, _ := rendered.(*api.Body)
	return body, err
}

// bodies are what was rendered from one version.
type bodies struct {
	rendering singleflight.Group

	mu    sync.Mutex
	byKey map[string]*api.Body
	bytes int
}

func (b *bodies) find(key string) *api.Body {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byKey[key]
}

// add makes room by dropping bodies at random. A version lasts seconds, so it matters little which.
func (b *bodies) add(key string, body *api.Body) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes += len(key) + len(body.Bytes())
	for otherKey, other := range b.byKey {
		if b.bytes <= maxCacheBytes {
			break
		}
		b.bytes -= len(otherKey) + len(other.Bytes())
		delete(b.byKey, otherKey)
	}
	b.byKey[key] = body
}

// perSnapshot renders a page once for each snapshot of the list. Every admin's decision brings a new one.
func (h *handler) perSnapshot(render func(*http.Request, *list.Snapshot) (*api.Body, error)) pageFunc {
	return func(r *http.Request) (*api.Body, error) {
		snapshot, err := h.listCache.Snapshot(r.Context())
		if err != nil {
			return nil, err
		}
		return h.bySnapshot.get(snapshot, r.URL.RequestURI(), func() (*api.Body, error) { return render(r, snapshot) })
	}
}

// perStamp renders a page once for each reading of the history.
func (h *handler) perStamp(render pageFunc) pageFunc {
	return func(r *http.Request) (*api.Body, error) {
		stamp, err := h.history.Stamp(r.Context())
		if err != nil {
			return nil, err
		}
		return h.byStamp.get(stamp, r.URL.RequestURI(), func() (*api.Body, error) { return render(r) })
	}
}

// historyFragment does the same for the history on a live page, which changes less often than the rest of it.
// The key must not begin with a slash, as a page's does.
func (h *handler) historyFragment(ctx context.Context, key string, render func() (*api.Body, error)) (template.HTML, error) {
	stamp, err := h.history.Stamp(ctx)
	if err != nil {
		return "", err
	}
	body, err := h.byStamp.get(stamp, key, render)
	if err != nil {
		return "", err
	}
	return template.HTML(body.Bytes()), nil // a template has escaped it
}
