package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
)

// newWithKeyOf returns an empty master with m's key.
func newWithKeyOf(t *testing.T, m *blackbox.Master, backend blackbox.Backend) *blackbox.Master {
	next := blackbox.New(t, backend, "KEY="+filepath.Join(m.Dir, "master.key"))
	next.Key = m.Key
	return next
}

// registryOf returns a master's export, less its time and the entries that imports leave.
func registryOf(m *blackbox.Master) (f backup.File) {
	if err := json.Unmarshal([]byte(m.Must("export")), &f); err != nil {
		m.T.Fatal(err)
	}
	f.Time = 0
	f.Registry["audit"] = slices.DeleteFunc(f.Registry["audit"], func(it backup.Item) bool {
		return strings.Contains(string(it.Value), `"import"`)
	})
	return f
}

func TestAMasterMovesToDynamoDBAndBackWithTheSameRegistry(t *testing.T) {
	t.Parallel()
	first := blackbox.New(t, blackbox.SQLite)
	_, key := first.Publisher("--quota", "7")
	suspended, _ := first.Publisher()
	first.Must("suspend", suspended, "--reason", "Fake counts")
	first.Apply(protocol.GenerateKey())
	first.Must("add-link", protocol.GenerateKey().Public().String(), "80351110224678912", "zoë")
	want := registryOf(first)

	from := first
	for _, backend := range []blackbox.Backend{blackbox.DynamoDB, blackbox.SQLite} {
		to, file := newWithKeyOf(t, first, backend), filepath.Join(t.TempDir(), "export.json")
		from.Must("export", "--out", file)
		to.Must("import", file, "--dry-run")
		if listed := to.Run("list-publishers").Stdout; strings.Contains(listed, suspended) {
			t.Fatalf("the dry run wrote publishers:\n%s", listed)
		}
		result := to.Run("import", file)
		if result.Code != 0 || !strings.Contains(result.Stdout, "publishers: 2 of 2 added") {
			t.Fatalf("import gave %+v", result)
		}
		if got := registryOf(to); !reflect.DeepEqual(got, want) {
			t.Fatalf("on %s the registry is\n%+v\nwant\n%+v", backend, got, want)
		}
		from = to
	}
	from.Serve()
	if p, code := askStanding(from, key); p.Status != protocol.Approved || p.Quota != 7 {
		t.Errorf("after the move the key is told %+v %s", p, code)
	}
}

func TestARestoreFillsAnEmptyRegistryAndKeepsALaterRevocation(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m, backup := blackbox.New(t, backend), filepath.Join(t.TempDir(), "backup.json")
		revoked, revokedKey := m.Publisher()
		_, keptKey := m.Publisher()
		if backend == blackbox.DynamoDB {
			m.Set("DB=dynamodb:test-registry,absent") // a restored table has no live one beside it
		}
		m.Must("export", "--out", backup)

		restored := newWithKeyOf(t, m, backend)
		restored.Serve()
		restored.Must("import", backup)
		restored.Must("revoke", revoked)
		restored.Find(`imported: 0 entries`, "import", backup)
		for want, key := range map[protocol.Status]protocol.SecretKey{protocol.Revoked: revokedKey,
			protocol.Approved: keptKey} {
			if p, code := askStanding(restored, key); p.Status != want {
				t.Errorf("a publisher is %q (%s), want %s", p.Status, code, want)
			}
		}
	})
}

func TestARefusedFileLeavesNoDatabaseAndAnExportReplacesNoFile(t *testing.T) {
	t.Parallel()
	m, stranger := blackbox.New(t, blackbox.SQLite), blackbox.New(t, blackbox.SQLite, "DB=master.db")
	m.Publisher()
	whole, cut := filepath.Join(m.Dir, "whole.json"), filepath.Join(m.Dir, "cut.json")
	m.Must("export", "--out", whole)
	if err := os.WriteFile(cut, []byte(m.Must("export")[:300]), 0o600); err != nil {
		t.Fatal(err)
	}
	for file, cause := range map[string]string{whole: "set MASTER_KEY", cut: "cut off"} {
		if result := stranger.Run("import", file); result.Code != 1 || !strings.Contains(result.Stderr, cause) {
			t.Errorf("got %+v, want the cause %q", result, cause)
		}
	}
	if _, err := os.Stat(filepath.Join(stranger.Dir, "master.db")); err == nil {
		t.Error("a database was made")
	}

	result := m.Run("export", "--public", "--out", whole)
	if result.Code != 1 || !strings.Contains(result.Stderr, "--force") {
		t.Errorf("exporting over a file gave %+v", result)
	}
	m.Must("export", "--out", cut, "--force")
	for _, file := range []string{whole, cut} {
		text, readErr := os.ReadFile(file)
		info, err := os.Stat(file)
		if err != nil || readErr != nil || info.Mode().Perm() != 0o600 ||
			!strings.Contains(string(text), `"applications"`) {
			t.Errorf("%s is not a full export that only its owner reads: %v, %v", file, err, readErr)
		}
	}
}
