package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/sessions"
)

func TestTheFirstReleasesExportImportsWhole(t *testing.T) {
	m := emptyAt(t, live1.time)
	load(m, readExport(m, "export-1.json"))

	var written bytes.Buffer
	_, err := backup.Full(t.Context(), &written, m.Store, m.Key.ID(), m.Now())
	m.Check(err)
	released, err := os.ReadFile(testdata + "export-1.json")
	m.Check(err)
	var want, got map[string]any
	m.Check(errors.Join(json.Unmarshal(released, &want), json.Unmarshal(written.Bytes(), &got)))

	// A quota with no approval has moved from the opinions to a field of its own.
	theirs := want["publishers"].([]any)[1].(map[string]any)
	opinions := theirs["opinions"].([]any)
	quota := opinions[1].(map[string]any)
	if quota["quota_only"] != true {
		t.Fatalf("the sample's opinion is %v", quota)
	}
	delete(quota, "quota_only")
	delete(quota, "status")
	theirs["opinions"], theirs["quotas"] = opinions[:1], []any{quota}
	// The import adds an audit entry.
	kinds := got["registry"].(map[string]any)
	kinds["audit"] = slices.DeleteFunc(kinds["audit"].([]any), func(item any) bool {
		return item.(map[string]any)["value"].(map[string]any)["action"] == "import"
	})

	// Items are written in today's formats, and the new kinds are there with no items.
	ignored := cmpopts.IgnoreMapEntries(func(key string, value any) bool {
		list, isList := value.([]any)
		return key == "format" || isList && len(list) == 0
	})
	if diff := cmp.Diff(want, got, ignored); diff != "" {
		t.Errorf("exported again, it differs:\n%s", diff)
	}
	if got["format"] != "opence-master-export-1" {
		t.Errorf("the export's format is %v, which other masters don't read", got["format"])
	}
	wantFirstDecisions(t, m)
}

// The cookie of the session in live-1.sql.
const sessionToken = "d00a5f7d9da8f10c165587ec50aef23fd60d22aa6345d682eb15679f2a8f2f63"

func TestTheFirstReleasesLiveItemsStillCount(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		m := openSQL(t, live1)
		wantRefusalAndSession(t, m)
		wantLiveServers(t, m)
	})
	t.Run("DynamoDB, two tables", func(t *testing.T) {
		m := onDynamo(openSQL(t, live1), "")
		wantRefusalAndSession(t, m)
		wantLiveServers(t, m)
	})
	// Refusals and sessions start afresh in the third table.
	t.Run("DynamoDB, three tables", func(t *testing.T) { wantLiveServers(t, onDynamo(openSQL(t, live1), "scratch")) })
}

func wantRefusalAndSession(t *testing.T, m *mastertest.Master) {
	refusals, err := m.Servers.Refusals(t.Context(), firstPublisher)
	m.Check(err)
	if len(refusals) != 1 || refusals[0].Instance != "third" || refusals[0].Code != protocol.CodeQuotaExceeded {
		t.Errorf("the refusals are %+v", refusals)
	}
	session, err := sessions.New(m.Store, m.Now).Check(t.Context(), sessionToken, nil)
	m.Check(err)
	if session.Person.Name != "Sam" {
		t.Errorf("the session is %+v", session)
	}
	m.Check(errors.Join(keepsFields[[]servers.Refusal](items(t, m.Store, store.Refusal)[0]),
		keepsFields[sessions.Session](items(t, m.Store, store.Session)[0])))
}

func wantLiveServers(t *testing.T, m *mastertest.Master) {
	ctx := t.Context()
	m.From = netip.MustParseAddr("127.0.0.1")
	game := gamesim.NewGame(m.Client(publisherKey), "main")
	game.Host = keyOf(20)
	game.Change(func(l *protocol.Listing) { l.Sequence = 1 })
	if listed := m.Listed(); len(listed) != 1 || listed[0].ID != game.ID() {
		t.Fatalf("the list is %+v", listed)
	}
	for _, it := range items(t, m.Store, store.Server) {
		record, err := store.Decode[servers.Server](it)
		m.Check(err)
		if !bytes.Equal(record.Put().Data, it.Data) {
			t.Errorf("the server %s changes when it is written again", it.Sort)
		}
	}
	before, err := m.Servers.Get(ctx, m.Ref(game.ID()))
	m.Check(err)

	rival := m.Approved(0).Game("rival")
	rival.Host = game.Host
	_, err = rival.Publish(ctx)
	m.Want(protocol.CodeListingTaken, err)

	// The heartbeats go on past the stored record's TTL.
	for range 4 {
		m.Clock.Advance(30 * time.Second)
		_, err = game.Publish(ctx)
		m.Check(err)
	}
	after, err := m.Servers.Get(ctx, m.Ref(game.ID()))
	m.Check(err)
	if len(m.Listed()) != 1 || after[0].Started != before[0].Started || after[0].Slot != before[0].Slot {
		t.Errorf("the server was %+v, and is %+v; the list is %+v", before, after, m.Listed())
	}
	// A new server's admission rewrites the publisher's stored lock.
	_, err = gamesim.NewGame(m.Client(publisherKey), "third").Publish(ctx)
	m.Check(err)
}
