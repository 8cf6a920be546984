//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/opence-serverless/master/cli"
)

// Only root can give files away, so for any other user the service's user is that same one.
func TestWhatRootWritesBelongsToTheMastersUser(t *testing.T) {
	m, folder, service := newLocalMaster(t), t.TempDir(), os.Getuid()
	if service == 0 {
		service = 12345
	}
	settings, backup, restored := m.settings(t), filepath.Join(folder, "backup.json"), filepath.Join(folder, "new.db")
	for _, path := range []string{settings.DB, settings.Key} {
		if err := os.Chown(path, service, -1); err != nil {
			t.Fatal(err)
		}
	}
	var said strings.Builder
	secret := strings.NewReader(strings.Repeat("s", 40))
	if cli.Main(t.Context(), []string{"secret", "set", "PROBER_KEY"}, m, secret, &said, &said) != 0 {
		t.Fatal(said.String())
	}
	m.run(t, 0, ``, "export", "--out", backup)
	m.on(restored).run(t, 0, ``, "import", backup)

	secrets := string(settings.Folder())
	for _, path := range []string{secrets, filepath.Join(secrets, "PROBER_KEY"), restored} {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		if owner, _ := info.Sys().(*syscall.Stat_t); int(owner.Uid) != service || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is user %d's, with mode %s", path, owner.Uid, info.Mode())
		}
	}
}

func TestWhatRootRestoresBelongsToTheFoldersUser(t *testing.T) {
	f, empty, service := initFolder(t), newFolder(t), os.Getuid()
	if service == 0 {
		service = 12345
	}
	f.setSecret("PROBER_KEY", strings.Repeat("s", 40))
	f.run(t, 0, ``, "pack", f.path("pack.zip"))
	if err := os.Chown(empty.dir, service, -1); err != nil {
		t.Fatal(err)
	}
	empty.run(t, 0, ``, "restore", f.path("pack.zip"))
	for _, name := range []string{"master.toml", "master.key", "master.db", "master.db.secrets/PROBER_KEY"} {
		info, err := os.Stat(empty.path(name))
		if err != nil {
			t.Fatal(err)
		}
		if owner, _ := info.Sys().(*syscall.Stat_t); int(owner.Uid) != service {
			t.Errorf("%s is user %d's", name, owner.Uid)
		}
	}
}
