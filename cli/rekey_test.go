package cli_test

import (
	"strings"
	"testing"
)

// An export that was encoded again would be held in memory, and could grow past the size that import reads.
func TestRekeyCopiesTheExportAndChangesOnlyTheMastersID(t *testing.T) {
	f := initFolder(t)
	f.approves("4")
	f.run(t, 0, `exported`, "export", "--out", f.path("old.json"))
	compact := strings.NewReplacer("\n", "", ": ", ":").Replace(f.read("old.json"))
	f.write("old.json", compact)
	newID := f.run(t, 0, `key id: (\w+)`, "keygen", "--out", f.path("new.key"))
	oldID := f.run(t, 0, `decisions of master (\w+)`,
		"rekey", f.path("old.json"), "--key", f.path("new.key"), "--out", f.path("new.json"))
	if got := f.read("new.json"); strings.Count(got, newID) < 2 || got != strings.ReplaceAll(compact, oldID, newID) {
		t.Errorf("%s became %s", compact, got)
	}
}
