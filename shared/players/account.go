package players

import (
	"cmp"
	"slices"
	"time"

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

// Account is all that the master keeps of one player.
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

func accountKey(id protocol.DiscordID) store.Key { return store.LinkAccount.Key(id.String()) }

func indexKey(key protocol.PublicKey) store.Key { return store.LinkKey.Key(key.String()) }

func (k Key) expired(now time.Time) bool { return now.Sub(time.Unix(k.Used, 0)) >= Retention }

func (a Account) find(key protocol.PublicKey) int {
	return slices.IndexFunc(a.Keys, func(k Key) bool { return k.PublicKey == key })
}

func (a Account) has(key protocol.PublicKey) bool { return a.find(key) >= 0 }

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
