package cli_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestACorruptDatabaseNamesTheStepsThatRestoreIt(t *testing.T) {
	const page = 4096
	for name, corrupt := range map[string]func(db string) string{
		"overwritten":    func(db string) string { return strings.Repeat("x", len(db)) },
		"cut off":        func(db string) string { return db[:page+page/2] },
		"damaged inside": func(db string) string { return db[:page] + strings.Repeat("x", len(db)-page) },
	} {
		t.Run(name, func(t *testing.T) {
			f := initFolder(t)
			f.approves("4")
			f.run(t, 0, `private: [^\n]*\n$`, "pack", f.path("backup.zip"))
			damaged := corrupt(f.read("master.db"))
			f.write("master.db", damaged)

			advice := `(?s)Move ` + regexp.QuoteMeta(f.path("master.db")) + ` to another folder.*"opence-master restore FILE".*` +
				regexp.QuoteMeta(f.path("master.db.backups"))
			for _, command := range [][]string{{"serve"}, {"list-publishers"}, {"restore", f.path("backup.zip")}} {
				f.run(t, 1, advice, command...)
			}
			f.with("MASTER_BACKUP_DAYS=0").run(t, 1, `with your newest backup\.\n$`, "list-publishers")
			if f.read("master.db") != damaged {
				t.Error("the damaged file was changed")
			}

			if err := os.Rename(f.path("master.db"), f.path("damaged.db")); err != nil {
				t.Fatal(err)
			}
			f.run(t, 2, `a lost database with "opence-master restore FILE"`, "list-publishers")
			f.run(t, 0, `publishers: 1 of 1`, "restore", f.path("backup.zip"))
			f.run(t, 0, `approved +Anna`, "list-publishers")
		})
	}
}

func TestServeMakesNoEmptyDatabaseBesideTheBackupsOfALostOne(t *testing.T) {
	f := initFolder(t)
	if err := errors.Join(os.Mkdir(f.path("master.db.backups"), 0o700), os.Remove(f.path("master.db"))); err != nil {
		t.Fatal(err)
	}
	f.write("master.db.backups/daily.zip", "a backup")
	// With no certificate to read, a serve that did start would fail too, and not hang the test.
	f.with("MASTER_TLS_CERT=none.pem", "MASTER_TLS_KEY=none.pem").
		run(t, 1, `has backups of it\. Run "opence-master restore FILE"`, "serve")
	f.run(t, 1, `has backups of it\. Run "opence-master restore FILE"`, "list-publishers")
	if _, err := os.Stat(f.path("master.db")); err == nil {
		t.Error("serve made a database")
	}
}

func TestRestoringABackupWithNoPublishersSaysSo(t *testing.T) {
	f := initFolder(t)
	f.run(t, 0, "", "pack", f.path("empty.zip"))
	f.run(t, 0, "before any operator was approved", "restore", f.path("empty.zip"))
}
