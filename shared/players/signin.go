package players

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// OAuthTTL is how long a player has to come back from Discord.
	OAuthTTL = 10 * time.Minute
	// SessionTTL is how long a player stays signed in to manage their links.
	SessionTTL = 15 * time.Minute
)

// CallbackPath is where Discord sends a player back to. The Discord application must list it.
const CallbackPath = "/link/callback"

// OAuthState is what the master remembers while a player signs in at Discord.
type OAuthState struct {
	Key protocol.PublicKey `json:"key,omitzero"` // to link; without one, they only sign in
}

// hashedKey returns a store key made from a hash of the secrets, so that the store never holds them.
func hashedKey(what string, secrets ...string) store.Key {
	return store.OAuth.Key(fmt.Sprintf("%s/%x", what, sha256.Sum256(fmt.Appendf(nil, "%q", secrets))))
}

// BeginOAuth stores saved for the browser whose cookie holds the given secret.
// It returns the state parameter to send to Discord.
func (s *Accounts) BeginOAuth(ctx context.Context, browser string, saved OAuthState) (string, error) {
	state := rand.Text()
	record := store.Absent[OAuthState](hashedKey("state", browser, state))
	record.Value = saved
	return state, store.Apply(ctx, s.store, record.PutUntil(s.now().Add(OAuthTTL).Unix()))
}

// FinishOAuth returns what was stored for a state parameter: once, and only to the browser that began the sign-in.
func (s *Accounts) FinishOAuth(ctx context.Context, browser, state string) (saved OAuthState, err error) {
	key := hashedKey("state", browser, state)
	err = store.Update(ctx, s.store, key, func(r store.Record[OAuthState]) ([]store.Write, error) {
		saved = r.Value
		if !r.Exists() {
			return nil, protocol.Refuse(protocol.CodeSchema,
				"this sign-in has expired, was used already, or began in another browser")
		}
		return []store.Write{r.Delete()}, nil
	})
	return saved, err
}

// SignIn starts a session, and returns its secret.
func (s *Accounts) SignIn(ctx context.Context, id protocol.DiscordID) (string, error) {
	secret := rand.Text()
	record := store.Absent[protocol.DiscordID](hashedKey("session", secret))
	record.Value = id
	return secret, store.Apply(ctx, s.store, record.PutUntil(s.now().Add(SessionTTL).Unix()))
}

// SignedIn returns whose session has the given secret, or 0.
func (s *Accounts) SignedIn(ctx context.Context, secret string) (protocol.DiscordID, error) {
	if secret == "" {
		return 0, nil
	}
	record, err := store.Load[protocol.DiscordID](ctx, s.store, hashedKey("session", secret))
	return record.Value, err
}

// Ending is what a form that ended its own session did.
type Ending string

// The endings.
const (
	SignedOut   Ending = "signed-out"
	DataDeleted Ending = "deleted"
	NameDeleted Ending = "name-deleted" // of a revoked account, which keeps the rest
)

// RepeatWindow is how long a form that ended its session gets the same answer, as after a double click.
const RepeatWindow = 30 * time.Second

// SignOut ends a session. form is a secret that only a repeat of the same form would bring: see EndedBy.
func (s *Accounts) SignOut(ctx context.Context, secret, form string) error {
	if err := s.recordEnding(ctx, form, SignedOut); err != nil {
		return err
	}
	return s.endSession(ctx, hashedKey("session", secret))
}

// DeleteAndSignOut deletes a player's data, and ends all their sessions, which hold their id.
func (s *Accounts) DeleteAndSignOut(ctx context.Context, id protocol.DiscordID, form string) (Ending, error) {
	revoked, err := s.DeleteData(ctx, id)
	if err != nil {
		return "", err
	}
	ending := DataDeleted
	if revoked {
		ending = NameDeleted
	}
	if err := s.recordEnding(ctx, form, ending); err != nil {
		return "", err
	}
	// Sessions are short, so there are few to read.
	sessions := store.Query{Kind: store.OAuth, Prefix: "session/"}
	for session, err := range store.EachRecord[protocol.DiscordID](ctx, s.store, sessions) {
		if err == nil && session.Value == id {
			err = s.endSession(ctx, session.Key)
		}
		if err != nil {
			return "", err
		}
	}
	return ending, nil
}

// EndedBy returns what a form did within the last RepeatWindow, or "".
func (s *Accounts) EndedBy(ctx context.Context, form string) (Ending, error) {
	record, err := store.Load[Ending](ctx, s.store, hashedKey("ending", form))
	return record.Value, err
}

// recordEnding comes before the session ends, so that a repeat finds one or the other.
func (s *Accounts) recordEnding(ctx context.Context, form string, ending Ending) error {
	return store.Update(ctx, s.store, hashedKey("ending", form), func(r store.Record[Ending]) ([]store.Write, error) {
		r.Value = ending
		return []store.Write{r.PutUntil(s.now().Add(RepeatWindow).Unix())}, nil
	})
}

func (s *Accounts) endSession(ctx context.Context, key store.Key) error {
	return store.Update(ctx, s.store, key, func(r store.Record[protocol.DiscordID]) ([]store.Write, error) {
		return []store.Write{r.Delete()}, nil
	})
}
