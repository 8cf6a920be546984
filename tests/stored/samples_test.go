package stored

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/shared/web/api"
)

const testdata = "../../testdata/"

func keyOf(seed byte) protocol.SecretKey { return protocol.NewSecretKey([32]byte{seed}) }

// The keys in the samples, and the settings that they were made under.
var (
	masterKey, peerKey                  = keyOf(1), keyOf(2)
	publisherKey, revokedKey, deniedKey = keyOf(3), keyOf(4), keyOf(5)
	pendingKey, peersPublisherKey       = keyOf(6), keyOf(7)
	playerKey, cheatKey                 = keyOf(8), keyOf(9)
	// From format 2 on.
	clubKey, suspendedKey, privateKey = keyOf(10), keyOf(11), keyOf(12)

	settings = []string{"DISCORD_GUILD=1", "DISCORD_CHANNEL=2", "PEERS=https://peer.test " + peerKey.Public().String()}
)

const (
	firstPublisher protocol.PublisherID = "p_irb6g57homyptspp"
	peersPublisher protocol.PublisherID = "p_zbicwodrzzqxfcfz"
)

// sample is a database: the SQL files that make it, and the Unix time at which it was stored.
type sample struct {
	files []string
	time  int64
}

var (
	registry1 = sample{[]string{"registry-1.sql"}, 1760900000}
	live1     = sample{[]string{"registry-1.sql", "live-1.sql"}, 1798779585}
	registry2 = sample{[]string{"registry-2.sql"}, 1760900060}
)

// openSQL returns a master on a sample, at the time when it was stored.
func openSQL(t *testing.T, s sample, moreSettings ...string) *mastertest.Master {
	m, path := mastertest.New(t, slices.Concat(settings, moreSettings)...), filepath.Join(t.TempDir(), "master.db")
	m.Clock.Advance(time.Unix(s.time, 0).Sub(m.Now()))
	raw, err := sql.Open("sqlite", path)
	m.Check(err)
	for _, file := range s.files {
		dump, err := os.ReadFile(testdata + file)
		m.Check(err)
		_, err = raw.Exec(string(dump))
		m.Check(err)
	}
	m.Check(raw.Close())

	db, err := sqlite.Open(t.Context(), path, m.Now)
	m.Check(err)
	t.Cleanup(func() { db.Close() })
	return restartOn(m, db)
}

func restartOn(m *mastertest.Master, db store.Store) *mastertest.Master {
	parts := m.Parts
	parts.Store, parts.Key, parts.Secret = db, masterKey.Public(), &masterKey
	m.Master = master.New(parts)
	m.Check(registry.Bind(m.T.Context(), db, m.Key))
	m.Router = api.NewRouter(m.Web)
	m.Router.Add(routes.Publish, publish.New(m.Master).Handler)
	return m
}

// onDynamo moves a master's items to the stand-in for DynamoDB, into the two tables and the attributes
// that the first release used. With a name for scratch, the master then has that third table.
func onDynamo(m *mastertest.Master, scratch string) *mastertest.Master {
	ctx, client := m.T.Context(), dynamotest.Client(dynamotest.Start(m.T))
	db := dynamo.New(client, dynamo.Tables{Registry: "registry", Live: "live", Scratch: scratch}, m.Now)
	m.Check(db.CreateTables(ctx))
	text := func(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
	number := func(n int64) types.AttributeValue { return &types.AttributeValueMemberN{Value: fmt.Sprint(n)} }
	for _, kind := range slices.Concat(store.Registry.Kinds(), store.Live.Kinds()) {
		for _, it := range items(m.T, m.Store, kind) {
			if !it.Exists() { // a counter
				continue
			}
			attributes := map[string]types.AttributeValue{
				"pk": text(kind.Name), "sk": text(it.Sort), "v": text(string(it.Version)), "f": number(int64(it.Format)),
			}
			if len(it.Data) > 0 {
				attributes["d"] = &types.AttributeValueMemberB{Value: it.Data}
			}
			if it.Expires != 0 {
				attributes["expires"] = number(it.Expires)
			}
			_, err := client.PutItem(ctx, &dynamodb.PutItemInput{TableName: new(string(kind.Table)), Item: attributes})
			m.Check(err)
		}
	}
	for _, kind := range store.Registry.Kinds() {
		if diff := cmp.Diff(items(m.T, m.Store, kind), items(m.T, db, kind), cmpopts.EquateEmpty()); diff != "" {
			m.T.Errorf("the %s items differ on DynamoDB:\n%s", kind.Name, diff)
		}
	}
	return restartOn(m, db)
}

func items(t testing.TB, s store.Store, kind store.Kind) []store.Item {
	t.Helper()
	all, err := s.Range(t.Context(), store.Query{Kind: kind})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// emptyAt returns the samples' master with nothing stored.
func emptyAt(t *testing.T, unix int64) *mastertest.Master { return openSQL(t, sample{time: unix}) }

func readExport(m *mastertest.Master, file string) *backup.Contents {
	text, err := os.ReadFile(testdata + file)
	m.Check(err)
	contents, err := backup.Read(bytes.NewReader(text))
	m.Check(err)
	return contents
}

// load imports an export, and fails the test if anything but waiting notices is left out.
func load(m *mastertest.Master, contents *backup.Contents) {
	importer := &backup.Importer{
		Self: m.Key.ID(), Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now, Log: m.Log,
	}
	report, err := importer.Import(m.T.Context(), mastertest.Admin, contents)
	m.Check(err)
	for _, warning := range report.Warnings {
		if !strings.Contains(warning, "messages were still unsent") {
			m.T.Errorf("the import warns: %s", warning)
		}
	}
}
