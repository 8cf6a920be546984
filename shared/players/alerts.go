package players

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// AlertInterval is the least time between two messages for one Alert.
	AlertInterval = 24 * time.Hour
	// MaxAlertPlayers is the largest number that an Alert may wait for.
	MaxAlertPlayers = 10_000
)

// Alert is a player's request for a direct message when enough people are playing. It needs no linked key.
type Alert struct {
	User    protocol.DiscordID `json:"discord_id"`
	Players int                `json:"players"`
	Sent    int64              `json:"sent,omitempty"` // the last message's time
	// Salt goes into the marker that a deleted alert leaves, so that the user's id can't be worked out from that.
	Salt string `json:"salt"`
}

// SortKey lets the store tell a damaged item.
func (a Alert) SortKey() string { return a.User.String() }

// Next returns the earliest time of the next message.
func (a Alert) Next() time.Time { return time.Unix(a.Sent, 0).Add(AlertInterval) }

// Due reports whether a message should go now that so many are playing.
// One that seems to have been sent days from now was dated by a wrong clock, and delays nothing.
func (a Alert) Due(playing int, now time.Time) bool {
	return playing >= a.Players && now.Sub(time.Unix(a.Sent, 0)).Abs() >= AlertInterval
}

// Removed reports whether this alert, from a backup, has been deleted since.
func (a Alert) Removed(since store.Removals) bool { return since.Has(alertKey(a.User), a.Salt) }

func alertKey(id protocol.DiscordID) store.Key { return store.PlayerAlert.Key(id.String()) }

// Alert returns a player's alert. Its Players is 0 if they have none.
func (s *Accounts) Alert(ctx context.Context, id protocol.DiscordID) (Alert, error) {
	record, err := store.LoadOrAbsent[Alert](ctx, s.store, alertKey(id))
	return record.Value, err
}

// SetAlert makes a player's alert, or changes its number. A change doesn't bring the next message forward.
func (s *Accounts) SetAlert(ctx context.Context, id protocol.DiscordID, players int) (alert Alert, err error) {
	if players < 1 || players > MaxAlertPlayers {
		return alert, protocol.BadField("players", "must be a whole number from 1 to %d", MaxAlertPlayers)
	}
	err = store.Update(store.Mending(ctx), s.store, alertKey(id), func(record store.Record[Alert]) ([]store.Write, error) {
		if !record.Exists() {
			record.Value = Alert{User: id, Salt: rand.Text()}
		}
		record.Value.Players = players
		alert = record.Value
		return []store.Write{record.Put()}, nil
	})
	return alert, err
}

// DeleteAlert deletes a player's alert, if they have one.
func (s *Accounts) DeleteAlert(ctx context.Context, id protocol.DiscordID) error {
	return store.Update(store.Mending(ctx), s.store, alertKey(id), func(record store.Record[Alert]) ([]store.Write, error) {
		if !record.Exists() && record.Damaged == "" {
			return nil, nil
		}
		marker, err := store.MarkRemoved(ctx, s.store, s.now(), record.Key, record.Value.Salt)
		return []store.Write{record.Delete(), marker}, err
	})
}

// MoveAlertSent changes the time of an alert's last message, unless the alert is gone or its time is no longer from.
// So of two callers who read the same alert, only one is told that it moved.
func (s *Accounts) MoveAlertSent(ctx context.Context, id protocol.DiscordID, from, to int64) (moved bool, err error) {
	err = store.Update(ctx, s.store, alertKey(id), func(record store.Record[Alert]) ([]store.Write, error) {
		moved = record.Exists() && record.Value.Sent == from
		if !moved {
			return nil, nil
		}
		record.Value.Sent = to
		return []store.Write{record.Put()}, nil
	})
	return moved && err == nil, err
}
