package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/store"
)

func (m localMaster) settings(t *testing.T) *config.Settings {
	t.Helper()
	settings, _, err := config.Load(m)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// openStore returns the master's store, and how to close it.
func (m localMaster) openStore(t *testing.T) (store.Store, func()) {
	t.Helper()
	opener := &open.Opener{Settings: m.settings(t)}
	db, err := opener.Store(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return db, func() { _ = opener.Close() }
}

func (m localMaster) damage(t *testing.T, key store.Key) {
	t.Helper()
	db, closeDB := m.openStore(t)
	defer closeDB()
	items, err := db.Get(t.Context(), key)
	if err == nil {
		err = db.Commit(t.Context(), items[0].Replace([]byte("{"), 0))
	}
	if err != nil {
		t.Fatal(err)
	}
}

// wantKept runs an export over a file, which must be refused for the cause and leave the file as it was.
func (m localMaster) wantKept(t *testing.T, code int, cause, path string, flags ...string) {
	t.Helper()
	before, _ := os.ReadFile(path) // it may be absent
	m.run(t, code, cause, append([]string{"export", "--force", "--out", path}, flags...)...)
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Errorf("%s was changed", path)
	}
}

func TestAnExportReplacesOnlyAnExportThatItSupersedes(t *testing.T) {
	m, folder := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false"), t.TempDir()
	early, backup := filepath.Join(folder, "early.json"), filepath.Join(folder, "backup.json")
	m.run(t, 0, ``, "export", "--out", early)
	m.run(t, 0, ``, "approve", m.apply(t, "Gulch Club"))
	m.run(t, 0, ``, "export", "--out", backup)
	m.run(t, 0, `exported 1 publisher`, "export", "--force", "--out", backup)

	m.wantKept(t, 1, `not an export`, m.settings(t).Key)
	m.wantKept(t, 2, `master's database`, m.settings(t).DB)
	m.wantKept(t, 2, `master's database`, m.settings(t).DB+"-wal")
	m.wantKept(t, 1, `a full export`, backup, "--public")
	newLocalMaster(t).wantKept(t, 1, `another master's`, backup)
	emptier := m.on(filepath.Join(folder, "other.db"))
	emptier.run(t, 0, ``, "import", early)
	emptier.wantKept(t, 1, `check MASTER_DB`, backup)
}

func TestCommandsReportDamageAndKeepTheBackupThatMendsIt(t *testing.T) {
	m, backup := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false"), filepath.Join(t.TempDir(), "backup.json")
	damaged := m.run(t, 0, `publisher (p_\w+)`, "approve", m.apply(t, "Gulch Club"))
	m.run(t, 0, ``, "approve", m.apply(t, "Night Owls"))
	m.run(t, 0, ``, "export", "--out", backup)
	m.damage(t, store.Publisher.Key(damaged))

	m.run(t, 0, `(?s)^warning: [^\n]*`+damaged+`" is damaged.*Night Owls`, "list-publishers")
	m.run(t, 0, `no servers`, "list-servers")
	m.run(t, 0, `(?s)left out: .*`+damaged, "export")
	m.wantKept(t, 1, `importing it would repair the damaged publisher`, backup)

	m.damage(t, store.Identity.Key("master"))
	m.run(t, 1, `import a backup`, "list-publishers")
	m.run(t, 0, `was damaged`, "import", backup)
	m.run(t, 0, `(?s)^ID.*Gulch Club`, "list-publishers")
}

func TestAnImportShowsItsProgressThroughManyEntries(t *testing.T) {
	m, backup := newLocalMaster(t), filepath.Join(t.TempDir(), "backup.json")
	var posts []string
	for i := range 250 {
		posts = append(posts, fmt.Sprintf(`{"key":"%d","format":1,"value":{}}`, i))
	}
	text := strings.Replace(m.run(t, 0, `(?s)\{.*\}`, "export"), `"post": [`, `"post": [`+strings.Join(posts, ","), 1)
	if err := os.WriteFile(backup, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m.run(t, 0, `importing Discord posts: 250 of 250\nDiscord posts: 250 of 250 added`, "import", backup)
}
