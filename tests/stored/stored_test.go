// Package stored checks that what an earlier version stored still opens, whole.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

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
		store.PlayerAlert:   keepsFields[players.Alert],
		store.Note:          keepsFields[registry.Note],
		store.Removal:       keepsFields[int64],
		store.HistoryChoice: keepsFields[history.Choice],
		store.NameRules: func(it store.Item) error {
			if it.Key == namerules.RevisionKey {
				return keepsFields[namerules.Revision](it)
			}
			return keepsFields[namerules.Stored](it)
		},
		store.Post: func(it store.Item) error {
			switch it.Sort {
			case "seal":
				return keepsFields[discord.ActionKey](it)
			case "live", "digest": // see TestTheBotRepeatsNoStoredPost
				return nil
			}
			return keepsFields[discord.MessageRef](it)
		},
		// These have no exported type, and are read through their operations.
		store.OwnWord: nil, store.Peer: nil, store.LinkKey: nil, store.Timer: nil,
		store.History: nil, store.HistorySample: nil,
	}
	samples := []store.Store{openSQL(t, registry1).Store, openSQL(t, registry2).Store}
	for _, kind := range store.Registry.Kinds() {
		check, known := checks[kind]
		stored := slices.Concat(items(t, samples[0], kind), items(t, samples[1], kind))
		if len(stored) == 0 || !known {
			t.Errorf("no stored registry has a %s item, or nothing checks it", kind.Name)
		}
		for _, it := range stored {
			if check != nil && check(it) != nil {
				t.Errorf("%s %s: %v", kind.Name, it.Sort, check(it))
			}
		}
	}
}

// The first release overwrites only items of format 1. It must go on working during an upgrade and after a rollback.
func TestOnlyWhatTheFirstReleaseWouldDamageIsWrittenInALaterFormat(t *testing.T) {
	for kind, want := range map[store.Kind]int{
		store.Publisher: 2, store.Outbox: 1, store.Peer: 1, store.LinkAccount: 1, store.Server: 1, store.Pulse: 1,
	} {
		if got := store.Absent[int](kind.Key("a")).Put().Format; got != want {
			t.Errorf("a %s item is written in format %d, want %d", kind.Name, got, want)
		}
	}
}

func TestEveryDecisionOfFormat1StillHolds(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *mastertest.Master{
		"SQLite":                 func(t *testing.T) *mastertest.Master { return openSQL(t, registry1) },
		"DynamoDB, two tables":   func(t *testing.T) *mastertest.Master { return onDynamo(openSQL(t, registry1), "") },
		"DynamoDB, three tables": func(t *testing.T) *mastertest.Master { return onDynamo(openSQL(t, registry1), "scratch") },
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t)
			wantFirstDecisions(t, m)
			wantSharing(t, m, 2)
		})
	}
}

// wantFirstDecisions checks the decisions of registry-1.sql, which every other sample has too.
func wantFirstDecisions(t *testing.T, m *mastertest.Master) {
	ctx := t.Context()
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

	terms, err := pagetext.New(m.Store, m.Now).Get(ctx, pagetext.Terms)
	m.Check(err)
	if terms.Markdown != "Play *fair*.\n" || !terms.Alone {
		t.Errorf("the terms are %+v", terms)
	}
	policy, err := store.Load[netlist.Policy](ctx, m.Store, netlist.PolicyKey)
	m.Check(err)
	if !slices.ContainsFunc(policy.Value.Rules, func(r netlist.Rule) bool { return r.Target.String() == "1.2.3.0/24" }) {
		t.Errorf("the netlist's rules are %+v", policy.Value)
	}
	theirs, err := m.Registry.Publisher(ctx, peersPublisher)
	m.Check(err)
	if ours := m.Registry.OurWord(theirs); ours.Quota != 3 || ours.Status != "" {
		t.Errorf("our word on the peer's publisher is %+v, want only a quota of 3", ours)
	}
}

// wantSharing checks how many publishers we share, and that the peer is asked only for what is new.
func wantSharing(t *testing.T, m *mastertest.Master, publishers int) {
	ctx := t.Context()
	shared, err := m.Registry.Share(ctx, 0)
	m.Check(err)
	if len(shared) != publishers {
		t.Errorf("we share %+v", shared)
	}
	var asked recordingPeer
	syncer := &peers.Syncer{
		Key: masterKey, Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now,
		Log: m.Log, Transport: &asked,
	}
	m.Check(syncer.Sync(ctx))
	if want := "since=1760899880"; string(asked) != want {
		t.Errorf("the peer is asked %s, want %s", asked, want)
	}
}

// recordingPeer is a peer that only notes what it was asked.
type recordingPeer string

func (q *recordingPeer) RoundTrip(r *http.Request) (*http.Response, error) {
	*q = recordingPeer(r.URL.RawQuery)
	return nil, errors.New("down")
}
