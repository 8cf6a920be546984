package api

import (
	"sync"

	"golang.org/x/sync/singleflight"
)

// maxCacheBytes bounds the bodies and keys in one cache. Their gzipped copies add about a fifth.
const maxCacheBytes = 2 << 20

// Cache keeps what was rendered from the latest version of some data. The zero Cache is empty.
type Cache[Version comparable] struct {
	mu      sync.Mutex
	version Version
	bodies  *bodies
}

// Get returns the body under key, and renders it if need be. An error is not kept.
func (c *Cache[Version]) Get(version Version, key string, render func() (*Body, error)) (*Body, error) {
	c.mu.Lock()
	if c.bodies == nil || c.version != version {
		c.version, c.bodies = version, &bodies{byKey: map[string]*Body{}}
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
	body, _ := rendered.(*Body)
	return body, err
}

// bodies are what was rendered from one version.
type bodies struct {
	rendering singleflight.Group

	mu    sync.Mutex
	byKey map[string]*Body
	bytes int
}

func (b *bodies) find(key string) *Body {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byKey[key]
}

// add makes room by dropping bodies at random. A version lasts seconds, so it matters little which.
func (b *bodies) add(key string, body *Body) {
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
