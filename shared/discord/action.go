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

// Action is what a button or a form asks for. All of it travels in the custom_id, so any process can handle it.
type Action struct {
	Verb Verb
	Args []string // none has a colon
}

// NewAction returns an action.
func NewAction(verb Verb, args ...string) Action { return Action{Verb: verb, Args: args} }

// ActionKey is the secret that signs custom_ids, so that nobody can make one up.
// Discord's own signature says only that some client sent the id.
type ActionKey string

// Sign returns an action's custom_id.
func (k ActionKey) Sign(a Action) string {
	text := strings.Join(append([]string{string(a.Verb)}, a.Args...), ":")
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(text))
	return text + ":" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// Verify returns a custom_id's action, if k signed it.
func (k ActionKey) Verify(customID string) (Action, bool) {
	parts := strings.Split(customID, ":")
	if len(parts) < 2 {
		return Action{}, false
	}
	a := NewAction(Verb(parts[0]), parts[1:len(parts)-1]...)
	if !hmac.Equal([]byte(customID), []byte(k.Sign(a))) {
		return Action{}, false
	}
	return a, true
}

// ActionKeyLoader reads the master's ActionKey once.
type ActionKeyLoader struct {
	Store  store.Store
	cached atomic.Pointer[ActionKey]
}

// Get returns the key, and creates it at its first use. It is stored with the
// posts, whose buttons must outlive a new token or a wipe of the live table.
func (l *ActionKeyLoader) Get(ctx context.Context) (ActionKey, error) {
	if cached := l.cached.Load(); cached != nil {
		return *cached, nil
	}
	secret, err := store.Secret(ctx, l.Store, store.Post.Key("seal"))
	if err != nil {
		return "", err
	}
	key := ActionKey(secret)
	l.cached.Store(&key)
	return key, nil
}
