// Package sessions signs admins in to the admin pages, with no password.
//
// Whoever has shown that they are an admin, on the command line or in Discord,
// is given a link. The link works once, and is exchanged for a session. The
// store holds only the hash of either's token, so reading it signs nobody in.
package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// LinkLife is how long a sign-in link works.
	LinkLife = 30 * time.Minute
	// Life is how long a session lasts, however busy it is.
	Life = 12 * time.Hour
	// RoleLife is how long Discord's answer that someone is an admin is trusted.
	RoleLife = 5 * time.Minute
)

var (
	// ErrNoSession means that a token is not that of a session, or no longer.
	ErrNoSession = errors.New("you are not signed in, or your session has ended")
	// ErrRoleLost is an ErrNoSession for a session that has just been ended.
	ErrRoleLost = fmt.Errorf("%w: you no longer have an admin role in Discord", ErrNoSession)
	// ErrRoleUnknown means that Discord could not be asked. The session is kept.
	ErrRoleUnknown = errors.New("your admin role could not be confirmed with Discord")
)

// Sessions are one master's sign-in links and sessions.
type Sessions struct {
	store store.Store
	now   func() time.Time
}

// New returns the sessions in s.
func New(s store.Store, now func() time.Time) *Sessions { return &Sessions{s, now} }

// Session is one admin in one browser. Its times are Unix seconds.
type Session struct {
	ID            ID          `json:"id"`
	Person        audit.Actor `json:"person"` // with where they got their link
	Started       int64       `json:"started"`
	Expires       int64       `json:"expires"`
	RoleConfirmed int64       `json:"vouched"` // when they were last confirmed to be an admin
}

// Actor returns the person, as the author of decisions on the admin pages.
func (s Session) Actor() audit.Actor {
	actor := s.Person
	actor.Via = audit.AdminPages
	return actor
}

// RoleCheck reports whether a Discord user has an admin role now.
type RoleCheck func(ctx context.Context, discordID string) (bool, error)

// Check returns the session of a token. If it came from Discord, and Discord
// has not confirmed the role within RoleLife, isAdmin decides whether it goes on.
// A nil isAdmin skips that, which is only for signing out.
func (s *Sessions) Check(ctx context.Context, token Token, isAdmin RoleCheck) (Session, error) {
	if !token.Valid() {
		return Session{}, ErrNoSession
	}
	record, err := store.Load[Session](ctx, s.store, store.Session.Key(token.hash()))
	if err != nil {
		return Session{}, err
	}
	if !record.Exists() {
		return Session{}, ErrNoSession
	}
	session, asked := record.Value, s.now()
	confirmed := asked.Sub(time.Unix(session.RoleConfirmed, 0)).Abs() < RoleLife
	if session.Person.Via != audit.Discord || confirmed || isAdmin == nil {
		return session, nil
	}

	switch admin, err := isAdmin(ctx, session.Person.DiscordID); {
	case err != nil:
		return Session{}, fmt.Errorf("%w: %w", ErrRoleUnknown, err)
	case !admin:
		_, err := s.end(ctx, audit.Actor{Via: audit.Job, Name: "role check"}, record.Key,
			"they no longer have an admin role")
		return Session{}, cmp.Or(err, ErrRoleLost)
	}
	session.RoleConfirmed = asked.Unix()
	err = store.Update(ctx, s.store, record.Key, func(current store.Record[Session]) ([]store.Write, error) {
		if !current.Exists() { // ended while Discord was asked
			return nil, ErrNoSession
		}
		current.Value = session
		return []store.Write{current.PutUntil(session.Expires)}, nil
	})
	if err != nil {
		return Session{}, err
	}
	return session, nil
}

// List returns the sessions, newest first.
func (s *Sessions) List(ctx context.Context) ([]Session, error) {
	records, err := store.LoadAll[Session](ctx, s.store, store.Query{Kind: store.Session})
	all := make([]Session, len(records))
	for i, record := range records {
		all[i] = record.Value
	}
	slices.SortStableFunc(all, func(a, b Session) int { return cmp.Compare(b.Started, a.Started) })
	return all, err
}

// End ends one session and returns it, or not_found.
func (s *Sessions) End(ctx context.Context, actor audit.Actor, id ID) (Session, error) {
	if id.Valid() {
		items, err := s.store.Range(ctx, store.Query{Kind: store.Session, Prefix: string(id), Limit: 1})
		if err != nil {
			return Session{}, err
		}
		if len(items) > 0 {
			if ended, err := s.end(ctx, actor, items[0].Key, ""); err != nil || ended.ID != "" {
				return ended, err
			}
		}
	}
	return Session{}, protocol.Refuse(protocol.CodeNotFound, "there is no session %q: it may have ended already",
		protocol.Sanitize(string(id), 40))
}

// EndAll deletes every unused link and ends every session, and returns how many sessions it ended.
func (s *Sessions) EndAll(ctx context.Context, actor audit.Actor) (ended int, err error) {
	// Links go first, so that none becomes a session that the loop below misses.
	if err := s.deleteUnusedLinks(ctx, actor); err != nil {
		return 0, err
	}
	for it, err := range store.Each(ctx, s.store, store.Query{Kind: store.Session}) {
		if err != nil {
			return ended, err
		}
		session, err := s.end(ctx, actor, it.Key, "")
		if err != nil {
			return ended, err
		}
		if session.ID != "" {
			ended++
		}
	}
	return ended, nil
}

// end deletes a session and returns it, or the zero Session if it had gone.
func (s *Sessions) end(ctx context.Context, actor audit.Actor, key store.Key, why string) (ended Session, err error) {
	err = audit.Decide(ctx, s.store, s.now, actor, func(d *audit.Decision) error {
		record, err := store.Load[Session](ctx, s.store, key)
		ended = record.Value
		if err != nil || !record.Exists() {
			return err
		}
		detail := "of " + ended.Person.Name
		if why != "" {
			detail += ": " + why
		}
		d.Write(record.Delete())
		d.Record("end session", string(ended.ID), detail)
		return nil
	})
	return ended, err
}
