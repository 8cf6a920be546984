package sessions

import (
	"context"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

const knownMaxAge = time.Second

// Known tells which tokens are worth looking up during a flood of made-up ones. However many it is asked
// about, it reads the links and sessions once a second at most. It signs nobody in.
type Known struct {
	sessions *Sessions

	mu     sync.Mutex
	hashes map[string]bool
	readAt time.Time
}

// NewKnown returns a Known that has read nothing yet.
func (s *Sessions) NewKnown() *Known { return &Known{sessions: s, hashes: map[string]bool{}} }

// Has reports whether the token was a link's or a session's, up to a second ago.
func (k *Known) Has(ctx context.Context, token Token) (bool, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if now := k.sessions.now(); now.Sub(k.readAt).Abs() >= knownMaxAge {
		hashes := map[string]bool{}
		for _, kind := range []store.Kind{store.SignIn, store.Session} {
			items, err := k.sessions.store.Range(ctx, store.Query{Kind: kind})
			if err != nil {
				return false, err
			}
			for _, it := range items {
				hashes[it.Sort] = true
			}
		}
		k.hashes, k.readAt = hashes, now
	}
	return k.hashes[token.hash()], nil
}

// Add notes a token that has just been made, and so may be newer than the last reading.
func (k *Known) Add(token Token) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.hashes[token.hash()] = true
}
