package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

func TestServingWithTheClockFarAheadSweepsNoLinkAndDeletesNoBackup(t *testing.T) {
	ctx, backups, key := t.Context(), t.TempDir(), protocol.GenerateKey().Public()
	f := mastertest.New(t, "BACKUP_DIR="+backups)
	db, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "master.db"), f.Now)
	f.Check(err)
	defer db.Close()
	parts := f.Parts
	parts.Store = db
	m := master.New(parts)
	_, err = m.Players().Add(ctx, mastertest.Admin, players.Player{ID: 7, Name: "nelly"}, key)
	f.Check(err)

	const day = 24 * time.Hour
	for _, step := range []time.Duration{0, day, 100 * day, -100 * day} {
		f.Clock.Advance(step)
		f.Check(sweepJob(m)(ctx))
		f.Check(backupJob(m, sources{file: new(tomlfile.File)})(ctx))
		if kept, err := os.ReadDir(backups); step != 0 && len(kept) != 2 {
			t.Fatalf("after a step of %s the backups are %v (%v)\n%s", step, kept, err, f.Logged)
		}
	}
	_, err = m.Players().Pass(ctx, key)
	f.Check(err)
}

func TestAfterAWeekendOffABackupIsMadeAndNoneIsDeleted(t *testing.T) {
	backups := t.TempDir()
	m := mastertest.New(t, "BACKUP_DIR="+backups, "BACKUP_DAYS=2")
	for _, step := range []time.Duration{0, 3 * 24 * time.Hour} {
		m.Clock.Advance(step)
		m.Check(backupJob(m.Master, sources{file: new(tomlfile.File)})(t.Context()))
	}
	if kept, err := os.ReadDir(backups); len(kept) != 2 {
		t.Errorf("the backups are %v (%v)\n%s", kept, err, m.Logged)
	}
}
