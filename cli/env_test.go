package cli_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAMistypedDatabaseIsNamedAsNewUnlessTheCommandFillsIt(t *testing.T) {
	m, folder := newLocalMaster(t), t.TempDir()
	on := func(db string) localMaster { return append(slices.Clone(m), "MASTER_DB="+filepath.Join(folder, db)) }
	m.run(t, 0, `^no pending applications\n$`, "list-applications")
	warning := `^warning: ` + regexp.QuoteMeta(filepath.Join(folder, "mistyped")) + ` is a new, empty database.*MASTER_DB\n`
	on("mistyped").run(t, 0, warning+`no pending applications\n$`, "list-applications")

	backup := filepath.Join(folder, "backup.json")
	m.run(t, 0, ``, "export", "--out", backup)
	if said := on("restored").run(t, 0, `(?s).*`, "import", backup); strings.Contains(said, "empty database") {
		t.Errorf("import said:\n%s", said)
	}
}
