// Package players ties players' keys to Discord accounts, and decides who gets a pass.
//
// An account's item holds its keys, and a small item for each key points back
// at it. What players do themselves leaves no audit entry, because entries
// outlive the data that a player may delete.
package players

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Accounts reads and changes players' accounts, and the keys linked to them.
type Accounts struct {
	store    store.Store
	now      func() time.Time
	settings config.Links
}

// New returns the accounts in a store.
func New(s store.Store, now func() time.Time, settings *config.Settings) *Accounts {
	return &Accounts{store: s, now: now, settings: settings.Links}
}

const maxName = 64

func (p Player) check() error {
	if strings.TrimSpace(p.Name) == "" || !utf8.ValidString(p.Name) || utf8.RuneCountInString(p.Name) > maxName {
		return protocol.BadField("name", "must be a Discord username, of 1 to %d characters", maxName)
	}
	return nil
}

// Link gives a key to a player who has just signed in, if the master's rules let them link.
func (s *Accounts) Link(ctx context.Context, p Player, key protocol.PublicKey) error {
	days := s.settings.MinAccountDays
	if age := int(s.now().Sub(p.ID.Created()).Hours() / 24); days > 0 && age < days {
		return protocol.Refuse(protocol.CodeUnauthorized,
			"this master links Discord accounts that are at least %d days old, and this one is %d", days, max(age, 0))
	}
	if s.settings.RequireGuild && !p.InGuild {
		return protocol.Refuse(protocol.CodeUnauthorized,
			"this master links only members of its Discord server: join it, and link again")
	}
	return s.edit(ctx, func(e *edit) error { return e.link(ctx, p, key) })
}

// Pass returns a new pass for a key, to be signed. It writes once a day at most.
func (s *Accounts) Pass(ctx context.Context, key protocol.PublicKey) (pass protocol.Pass, err error) {
	err = s.edit(ctx, func(e *edit) error {
		a, owned, err := e.ownerOf(ctx, key)
		switch {
		case err != nil:
			return err
		case !owned:
			return protocol.Refuse(protocol.CodeNotLinked, "this key is not linked to a Discord account")
		case a.Revoked != nil:
			return protocol.Refuse(protocol.CodeLinkRevoked, "%s", a.Revoked.Reason)
		}
		pass = protocol.Pass{
			Player: key, Account: a.ID, Name: a.Name, InGuild: a.InGuild,
			Issued: e.now.Unix(), Expires: e.now.Add(s.settings.PassTTL).Unix(),
		}
		if k := a.Keys[a.find(key)]; e.now.Sub(time.Unix(k.Used, 0)) >= recordUseEvery {
			k.Used = e.now.Unix()
			e.set(a.with(k))
		}
		return nil
	})
	return pass, err
}

// Account returns what is kept of a player, which may be nothing but the id asked for.
func (s *Accounts) Account(ctx context.Context, id protocol.DiscordID) (Account, error) {
	return s.begin().account(ctx, id)
}

var errRevokedKeysStay = protocol.Refuse(protocol.CodeConflict,
	"the keys of a revoked account stay on record until an admin lifts the revocation")

// UnlinkOwn unlinks one of a player's own keys, by its id. A key that isn't theirs is left alone.
func (s *Accounts) UnlinkOwn(ctx context.Context, id protocol.DiscordID, key protocol.KeyID) error {
	return s.edit(ctx, func(e *edit) error {
		a, err := e.account(ctx, id)
		if err != nil {
			return err
		}
		if a.Revoked != nil {
			return errRevokedKeysStay
		}
		e.drop(a, key)
		return nil
	})
}

// DeleteData deletes a player's data. A revoked account keeps its id, its keys and the revocation.
func (s *Accounts) DeleteData(ctx context.Context, id protocol.DiscordID) (revoked bool, err error) {
	err = s.edit(ctx, func(e *edit) error {
		a, err := e.account(ctx, id)
		if err != nil {
			return err
		}
		a.Player = Player{ID: id}
		revoked = a.Revoked != nil
		if !revoked {
			a.Keys = nil
		}
		e.set(a)
		return nil
	})
	return revoked, err
}
