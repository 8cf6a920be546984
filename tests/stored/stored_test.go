// Package stored checks that what an earlier version stored still opens, whole.
package stored

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

func keyOf(seed byte) protocol.SecretKey { return protocol.NewSecretKey([32]byte{seed}) }

// The keys in the stored registry, and the settings that it was made under.
var (
	masterKey, peerKey                  = keyOf(1), keyOf(2)
	publisherKey, revokedKey, deniedKey = keyOf(3), keyOf(4), keyOf(5)
	pendingKey, peersPublisherKey       = keyOf(6), keyOf(7)
	playerKey, cheatKey                 = keyOf(8), keyOf(9)

	settings = []string{"DISCORD_GUILD=1", "DISCORD_CHANNEL=2", "PEERS=https://peer.test " + peerKey.Public().String()}
)

// open returns a master on the stored registry, at the time when it was made.
func open(t *testing.T) *mastertest.Master {
	m, path := mastertest.New(t, settings...), filepath.Join(t.TempDir(), "master.db")
	dump, err := os.ReadFile("../../testdata/registry-1.sql")
	m.Check(err)
	raw, err := sql.Open("sqlite", path)
	m.Check(err)
	_, err = raw.Exec(string(dump))
	m.Check(errors.Join(err, raw.Close()))

	db, err := sqlite.Open(t.Context(), path, m.Now)
	m.Check(err)
	t.Cleanup(func() { db.Close() })
	parts := m.Parts
	parts.Store, parts.Key, parts.Secret = db, masterKey.Public(), &masterKey
	m.Master = master.New(parts)
	m.Check(registry.Bind(t.Context(), db, m.Key))
	return m
}

// keepsFields checks that an item has the same fields after it is read and written again.
func keepsFields[T any](it store.Item) error {
	record, err := store.Decode[T](it)
	var before, after any
	if err := errors.Join(err, json.Unmarshal(it.Data, &before), json.Unmarshal(record.Put().Data, &after)); err != nil {
		return err
	}
	if diff := cmp.Diff(before, after); diff != "" {
		return errors.New(diff)
	}
	return nil
}

func TestEveryStoredItemKeepsEveryField(t *testing.T) {
	m := open(t)
	checks := map[store.Kind]func(store.Item) error{
		store.Identity:      keepsFields[registry.Identity],
		store.Publisher:     keepsFields[registry.Publisher],
		store.KeyOwner:      keepsFields[registry.Owner],
		store.Contact:       keepsFields[registry.Contact],
		store.Application:   keepsFields[applications.Application],
		store.Applicant:     keepsFields[applications.Applicant],
		store.Audit:         keepsFields[audit.Entry],
		store.Outbox:        keepsFields[outbox.Notice],
		store.LinkAccount:   keepsFields[players.Account],
		store.NetlistPolicy: keepsFields[netlist.Policy],
		store.PageText:      keepsFields[pagetext.Text],
		store.Post: func(it store.Item) error {
			if bytes.HasPrefix(it.Data, []byte(`"`)) {
				return keepsFields[discord.ActionKey](it)
			}
			return keepsFields[discord.MessageRef](it)
		},
		// These have no exported type, and are read through their operations below.
		store.OwnWord: nil, store.Peer: nil, store.LinkKey: nil,
	}
	for _, kind := range store.Registry.Kinds() {
		items, err := m.Store.Range(t.Context(), store.Query{Kind: kind})
		check, known := checks[kind]
		m.Check(err)
		if len(items) == 0 || !known {
			t.Errorf("no stored registry has a %s item, or nothing checks it", kind.Name)
		}
		for _, it := range items {
			if check != nil && check(it) != nil {
				t.Errorf("%s %s: %v", kind.Name, it.Sort, check(it))
			}
		}
	}
}

func TestEveryStoredDecisionStillHolds(t *testing.T) {
	m, ctx := open(t), t.Context()
	m.Router.Add(routes.Publish, publish.New(m.Master).Handler)
	for want, key := range map[protocol.Code]protocol.SecretKey{
		"": publisherKey, protocol.CodeKeyRevoked: revokedKey, protocol.CodeApplicationDenied: deniedKey,
		protocol.CodePublisherPending: pendingKey, protocol.CodePublisherSuspended: peersPublisherKey,
	} {
		_, err := gamesim.NewGame(m.Client(key), "main").Publish(ctx)
		m.Want(want, err)
	}
	hidden, err := gamesim.NewGame(m.Client(publisherKey), "hidden").Publish(ctx)
	m.Check(err)
	if hidden.Reason != "bad name" || len(m.Listed()) != 1 || m.Listed()[0].Publisher.Name != "Gulch Club" {
		t.Errorf("the hidden server is told %+v, and the list is %+v", hidden, m.Listed())
	}
	if m.Applications.MayApply(ctx, "1004") == nil {
		t.Error("the blocked user may apply")
	}

	pass, err := m.Players().Pass(ctx, playerKey.Public())
	m.Check(err)
	if !bytes.Contains(pass.Sign(masterKey), []byte("player")) {
		t.Errorf("the pass is %+v", pass)
	}
	_, err = m.Players().Pass(ctx, cheatKey.Public())
	m.Want(protocol.CodeLinkRevoked, err)

	shared, err := m.Registry.Share(ctx, 0)
	m.Check(err)
	if len(shared) != 2 {
		t.Errorf("we share %+v", shared)
	}
	var asked recordingPeer
	syncer := &peers.Syncer{
		Key: masterKey, Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now,
		Log: m.Log, Transport: &asked,
	}
	m.Check(syncer.Sync(ctx))
	if want := fmt.Sprint("since=", m.Now().Add(-2*time.Minute).Unix()); string(asked) != want {
		t.Errorf("the peer is asked %s, want %s", asked, want)
	}
}

// recordingPeer is a peer that only notes what it was asked.
type recordingPeer string

func (q *recordingPeer) RoundTrip(r *http.Request) (*http.Response, error) {
	*q = recordingPeer(r.URL.RawQuery)
	return nil, errors.New("down")
}
