package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store/sqlite"
)

// on returns the same master's settings, with another MASTER_DB.
func (m localMaster) on(db string) localMaster { return append(slices.Clone(m), "MASTER_DB="+db) }

func TestOnlyACommandThatStartsOrFillsAMasterMakesADatabase(t *testing.T) {
	m, folder, backup := newLocalMaster(t), t.TempDir(), filepath.Join(t.TempDir(), "backup.json")
	m.run(t, 0, ``, "export", "--out", backup)
	mistyped := filepath.Join(folder, "mistyped")
	for _, command := range [][]string{
		{"list-applications"}, {"challenge"}, {"export"}, {"export", "--out", backup, "--force"}, {"login"},
		{"revoke-link", "1", "Cheats"}, {"secret", "remove", "PROBER_KEY"}, {"peers"}, {"audit"},
	} {
		m.on(mistyped).run(t, 2, `MASTER_DB names `+regexp.QuoteMeta(mistyped)+`, where there is no master`, command...)
	}
	m.on(mistyped).run(t, 0, `dry run: `, "import", "--dry-run", backup)
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Fatalf("the commands left %v (%v)", left, err)
	}
	m.on(mistyped).run(t, 0, `made a new database, `+regexp.QuoteMeta(mistyped), "import", backup)
	m.on(mistyped).run(t, 0, `^no pending applications\n$`, "list-applications")
}

func TestAnEmptyFileIsNoDatabaseAndIsLeftAlone(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "notes.txt")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	newLocalMaster(t).on(empty).run(t, 2, `there is no master`, "list-publishers")
	if text, err := os.ReadFile(empty); err != nil || len(text) > 0 {
		t.Errorf("the file has %d bytes (%v)", len(text), err)
	}
}

// A first start that was cut short leaves such a database, as did a mistyped MASTER_DB in the first release.
func TestADryRunLeavesADatabaseWithNoMasterUnowned(t *testing.T) {
	m, backup, unowned := newLocalMaster(t), filepath.Join(t.TempDir(), "backup.json"), filepath.Join(t.TempDir(), "unowned.db")
	m.run(t, 0, ``, "export", "--out", backup)
	db, err := sqlite.Open(t.Context(), unowned, time.Now)
	if err == nil {
		err = db.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	m.on(unowned).run(t, 0, `dry run: `, "import", "--dry-run", backup)
	m.on(unowned).run(t, 2, `there is no master`, "list-publishers")
}
