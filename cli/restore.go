package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/opence-serverless/master/cli/pack"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

type restoreCmd struct {
	File string `arg:"" help:"A file from pack, or one of the daily backups."`

	// Set by prepare.
	contents     pack.Contents
	registry     *backup.Contents
	noPublishers bool
}

func (restoreCmd) Help() string {
	return "It checks the whole file first, overwrites nothing, and is safe to run again. " +
		"If this master already exists here, it adds only what is missing, as import does.\n\n" +
		examples("opence-master restore master.zip", "opence-master --stack main restore master.zip")
}

// howToRestore is the advice for a corrupt database, which restore neither mends nor overwrites.
func howToRestore(s *config.Settings) string {
	advice := fmt.Sprintf("If %[1]s is the master's database, it is damaged. To bring the master back:\n"+
		"  1. Stop the master.\n"+
		"  2. Move %[1]s to another folder, with its -wal and -shm files if it has them.\n"+
		`  3. Run "opence-master restore FILE" with your newest backup.`, s.DB)
	if s.BackupDays > 0 {
		advice += " The daily ones are in " + s.BackupFolder()
	}
	return advice
}

func (c *restoreCmd) prepare(ctx context.Context, e *env) error {
	if err := c.read(ctx, e); err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", c.File, err)
	}
	if e.stack != "" {
		e.warnf("the settings of %q stay as they are deployed: compare them with the %s in %s", e.stack, pack.SettingsFile,
			c.File)
	} else if err := c.addFiles(e); err != nil {
		return err
	}
	e.opener.Create = true
	_, err := e.master(store.Mending(ctx))
	return err
}

// read reads the pack and the settings that will hold afterwards, and checks that no other master is in the way.
func (c *restoreCmd) read(ctx context.Context, e *env) error {
	r, err := pack.Open(c.File)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, r.Close)
	c.noPublishers = r.Publishers == 0
	c.contents, c.registry, err = r.Read(os.TempDir())
	if err != nil {
		return err
	}
	for name := range c.contents.Secrets {
		if !slices.Contains(packedSecrets(), name) {
			return fmt.Errorf("it has a secret that this version doesn't know, %s: upgrade it", name)
		}
	}
	path := e.settingsPath()
	if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) {
		file, err := tomlfile.Parse(path, string(c.contents.Files[pack.SettingsFile]))
		if err != nil {
			return err
		}
		e.sources.file = &file
	}
	settings, err := e.settings(ctx)
	if err != nil {
		return err
	}
	return c.checkOwner(ctx, e, settings)
}

// checkOwner refuses a key or a database here that is another master's.
func (c *restoreCmd) checkOwner(ctx context.Context, e *env, settings *config.Settings) error {
	packed, here := c.contents.Key.Public(), settings.PublicKey
	if here.IsZero() {
		key, err := settings.ReadKey()
		if err == nil {
			here = key.Public()
		} else if !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	hasKey := here == packed
	if hasKey || here.IsZero() {
		db, err := e.opener.Store(ctx)
		if errors.Is(err, open.ErrNoMaster) {
			return nil
		}
		if err == nil {
			here, err = registry.OwnedBy(ctx, db)
		}
		if store.IsDamage(err) && hasKey {
			return nil // the key and the pack agree on whose the database is
		}
		if err != nil || here.IsZero() || here == packed {
			return err
		}
	}
	return fmt.Errorf("it holds master %s, and master %s is here: restore it in an empty folder, with no init before it",
		packed.ID(), here.ID())
}

// addFiles writes the key, the settings and the certificates, where they are missing.
func (c *restoreCmd) addFiles(e *env) error {
	file, files := e.sources.file, map[string][]byte{}
	if config.IsPath(config.Key, e.loaded.Key) {
		files[e.loaded.Key] = []byte(c.contents.Key.KeyFile())
	}
	for name, content := range c.contents.ACME {
		files[filepath.Join(e.loaded.ACMEFolder(), name)] = content
	}
	packedSettings := string(c.contents.Files[pack.SettingsFile])
	if file.Text == packedSettings {
		for name, content := range c.contents.Files {
			path := filepath.Join(file.Dir(), name)
			if name == pack.SettingsFile {
				path = file.Path
			}
			files[path] = content
		}
	} else if file.Text != string(c.contents.Files[pack.OldSettingsFile]) {
		e.warnf("kept %s, which differs from the %s in %s", file.Path, pack.SettingsFile, c.File)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		added, err := pack.AddFile(path, files[path])
		if err != nil {
			return err
		}
		if added {
			if err := giveToOwnerOf(file.Dir(), path); err != nil {
				return err
			}
			e.printf("wrote %s", path)
		}
		if added && filepath.Base(path) == pack.CertificateFile {
			e.warnf("nothing renews %s: set up its renewal on this machine, and point tls_cert and tls_key at it", path)
		}
	}
	return nil
}

// giveToOwnerOf lets the user whose folder root is restoring into read a new file there, and any folder made for it.
func giveToOwnerOf(folder, path string) error {
	within, err := filepath.Rel(folder, path)
	if os.Geteuid() != 0 || err != nil || !filepath.IsLocal(within) {
		return nil
	}
	for ; within != "." && err == nil; within = filepath.Dir(within) {
		err = config.ShareOwner(filepath.Join(folder, within), folder)
	}
	return err
}

func (c *restoreCmd) Run(
	ctx context.Context, vault config.Vault, identity *config.Identity, importer *backup.Importer, actor audit.Actor,
	out *output,
) error {
	for _, name := range slices.Sorted(maps.Keys(c.contents.Secrets)) {
		if err := restoreSecret(ctx, out, vault, name, c.contents.Secrets[name]); err != nil {
			return err
		}
	}
	if err := (&importCmd{contents: c.registry}).Run(ctx, importer, actor, out); err != nil {
		return err
	}
	if c.noPublishers {
		out.warnf("%s was made before any operator was approved: if you have a newer backup, restore that too", c.File)
	}
	line, err := identity.Line(ctx)
	if err == nil {
		out.printf("restored %s", c.File)
		out.printf("masters.txt line: %s", line)
	}
	return err
}

// restoreSecret leaves a secret that has been changed or removed since, perhaps because the old one was stolen.
func restoreSecret(ctx context.Context, out *output, vault config.Vault, name config.Name, packed string) error {
	stored, err := vault.Get(ctx, name)
	folder, inFolder := vault.(config.Folder)
	switch {
	case err != nil:
		return err
	case packed == "" && stored == "" && inFolder:
		return vault.Put(ctx, name, "") // which marks it as removed
	case packed == "" || stored == packed:
		return nil
	case stored != "" || inFolder && folder.WasStored(name):
		out.warnf("the secret %s was not restored, because it has been changed or removed here", name)
		return nil
	}
	if err := vault.Put(ctx, name, packed); err != nil {
		return err
	}
	out.printf("restored the secret %s", name)
	return nil
}
