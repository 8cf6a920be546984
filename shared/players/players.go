// Package players ties players' keys to Discord accounts, and decides who gets a pass.
//
// An account's item holds its keys, and a small item for each key points back
// at it. What players do themselves leaves no audit entry, because entries
// outlive the data that a player may delete.
package players

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// Retention is how long a key stays linked after its last pass.
	Retention = 90 * 24 * time.Hour
	// recordUseEvery is how often the time of a key's last pass is stored.
	recordUseEvery = 24 * time.Hour
)

// Player is who Discord says that somebody is.
type Player struct {
	ID      protocol.DiscordID `json:"discord_id"`
	Name    string             `json:"name,omitempty"`
	InGuild bool               `json:"in_guild,omitempty"` // at their last link
}

// Account is all that the master keeps of one player, but for their Alert.
type Account struct {
	Player
	Keys    []Key       `json:"keys,omitempty"` // the most recently used first
	Revoked *Revocation `json:"revoked,omitempty"`
}

// Key is a game's key, linked to an account.
type Key struct {
	PublicKey protocol.PublicKey `json:"public_key"`
	Linked    int64              `json:"linked"`
	Used      int64              `json:"used"` // its last pass, or up to a day before
}

// Revocation is an admin's refusal of passes to an account.
type Revocation struct {
	Reason string `json:"reason"`
	Time   int64  `json:"time"`
}

// keyIndex points from a key to its account. It is valid only while that account has the key.
type keyIndex struct {
	Account protocol.DiscordID `json:"discord_id"`
}

// SortKey lets the store tell a damaged item.
func (a Account) SortKey() string { return a.ID.String() }

func accountKey(id protocol.DiscordID) store.Key { return store.LinkAccount.Key(id.String()) }

func indexKey(key protocol.PublicKey) store.Key { return store.LinkKey.Key(key.String()) }

func (k Key) expired(now time.Time) bool { return now.Sub(time.Unix(k.Used, 0)) >= Retention }

func (a Account) find(key protocol.PublicKey) int {
	return slices.IndexFunc(a.Keys, func(k Key) bool { return k.PublicKey == key })
}

func (a Account) has(key protocol.PublicKey) bool { return a.find(key) >= 0 }

// KeysNotIn returns the keys of a that another account, or a later state of it, lacks.
func (a Account) KeysNotIn(other Account) []Key {
	return slices.DeleteFunc(slices.Clone(a.Keys), func(k Key) bool { return other.has(k.PublicKey) })
}

// empty reports whether there is no reason to keep the account.
func (a Account) empty() bool { return len(a.Keys) == 0 && a.Revoked == nil }

// without returns a, less one key.
func (a Account) without(key protocol.PublicKey) Account {
	a.Keys = slices.DeleteFunc(slices.Clone(a.Keys), func(k Key) bool { return k.PublicKey == key })
	return a
}

// with returns a with k added, in order of last use. k goes before any key used in the same second.
func (a Account) with(k Key) Account {
	a.Keys = append([]Key{k}, a.without(k.PublicKey).Keys...)
	slices.SortStableFunc(a.Keys, func(x, y Key) int { return cmp.Compare(y.Used, x.Used) })
	return a
}

// pruned returns a without its expired keys, and without its name once no key is left. A revoked
// account keeps its expired keys, so that they stay refused.
func (a Account) pruned(now time.Time) Account {
	current := slices.DeleteFunc(slices.Clone(a.Keys), func(k Key) bool { return k.expired(now) })
	if len(current) == 0 {
		a.Player = Player{ID: a.ID}
	}
	if a.Revoked == nil {
		a.Keys = current
	}
	return a
}

// expires returns when the store may drop the account, in case upkeep has not deleted it.
func (a Account) expires() int64 {
	if a.Revoked != nil {
		return 0
	}
	return time.Unix(a.Keys[0].Used, 0).Add(Retention + store.ExpiryMargin).Unix()
}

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
		if k := a.Keys[a.find(key)]; e.now.Sub(time.Unix(k.Used, 0)).Abs() >= recordUseEvery {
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
	return s.editAccount(ctx, id, func(e *edit, a Account) error {
		if a.Revoked != nil {
			return errRevokedKeysStay
		}
		e.drop(a, key)
		return nil
	})
}

// DeleteData deletes a player's data. A revoked account keeps its id, its keys and the revocation.
func (s *Accounts) DeleteData(ctx context.Context, id protocol.DiscordID) (revoked bool, err error) {
	if err := s.DeleteAlert(ctx, id); err != nil {
		return false, err
	}
	err = s.editAccount(ctx, id, func(e *edit, a Account) error {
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
