package discord

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"sync/atomic"

	"github.com/opence-serverless/master/shared/store"
)

// Verb says what a button or a form does.
type Verb string

// The verbs of the log channel's buttons.
const (
	Approve Verb = "approve"
	Deny    Verb = "deny"
)

// Action is what a custom_id carries, so that no step needs a process's memory.
type Action struct {
	Verb Verb
	Args []string // none has a colon
}

// NewAction returns an action.
func NewAction(verb Verb, args ...string) Action { return Action{verb, args} }

// ActionKey is the secret that makes a custom_id the master's own. Discord's
// signature says only that some client sent it.
type ActionKey string

// Sign returns an action's custom_id.
func (s ActionKey) Sign(a Action) string {
	text := strings.Join(append([]string{string(a.Verb)}, a.Args...), ":")
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(text))
	return text + ":" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// Verify returns a custom_id's action, if it is sealed with s.
func (s ActionKey) Verify(customID string) (Action, bool) {
	parts := strings.Split(customID, ":")
	if len(parts) < 2 {
		return Action{}, false
	}
	a := NewAction(Verb(parts[0]), parts[1:len(parts)-1]...)
	if !hmac.Equal([]byte(customID), []byte(s.Sign(a))) {
		return Action{}, false
	}
	return a, true
}

// ActionKeyLoader gives the master's seal.
type ActionKeyLoader struct {
	Store store.Store
	known atomic.Pointer[ActionKey]
}

// Get returns the seal, and makes it at its first use. It is kept with the
// posts, whose buttons must outlive a new token or a wipe of the live table.
func (s *ActionKeyLoader) Get(ctx context.Context) (ActionKey, error) {
	if known := s.known.Load(); known != nil {
		return *known, nil
	}
	secret, err := store.Secret(ctx, s.Store, store.Post.Key("seal"))
	if err != nil {
		return "", err
	}
	seal := ActionKey(secret)
	s.known.Store(&seal)
	return seal, nil
}
