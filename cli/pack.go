package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/cli/pack"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/store"
)

// packer gathers what a pack holds beside the registry.
type packer struct {
	from     sources
	settings *config.Settings // as from gives them
	identity *config.Identity
	secrets  *config.Secrets
}

// packedSecrets returns the settings that a vault may hold, but for the key and the URL, which a pack has elsewhere.
func packedSecrets() []config.Name { return append(secretNames(), config.DiscordPublicKey) }

func (p packer) contents(ctx context.Context) (c pack.Contents, err error) {
	c.Key, err = p.identity.SecretKey(ctx)
	if err != nil {
		return c, err
	}
	c.Secrets = map[config.Name]string{}
	for _, name := range packedSecrets() {
		secret, err := p.secrets.Get(ctx, name)
		if err != nil {
			return c, err
		}
		// An empty one says that it was removed, so that restoring an older pack afterwards doesn't bring it back.
		if secret != "" || !p.settings.OnDynamoDB() && p.settings.Folder().WasStored(name) {
			c.Secrets[name] = secret
		}
	}
	c.ACME, err = pack.ReadFolder(os.DirFS(p.settings.ACMEFolder()), ".")
	if err != nil {
		return c, err
	}
	c.Files, err = p.files()
	return c, err
}

// files returns a settings file that needs no variable, no flag and nothing outside its folder, and the files that it names.
func (p packer) files() (map[string][]byte, error) {
	file, files := p.from.file, map[string][]byte{}
	values := withoutLocation(tomlfile.Merge(file.Values, p.from.overrides()))
	// These describe the folders and tables that the master is leaving.
	for _, name := range []config.Name{config.BackupDir, config.ScratchTable, config.Provisioned} {
		delete(values, name)
	}
	if config.IsPath(config.Peers, values[config.Peers]) {
		values[config.Peers] = p.settings.Peering.InlinePeers()
	}
	if p.settings.TLSCert != "" {
		values[config.TLSCert], values[config.TLSKey] = pack.CertificateFile, pack.TLSKeyFile
		var certErr, keyErr error
		files[pack.CertificateFile], certErr = os.ReadFile(p.settings.TLSCert)
		files[pack.TLSKeyFile], keyErr = os.ReadFile(p.settings.TLSKey)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, err
		}
	}
	if file.Exists && maps.Equal(values, file.Values) {
		files[pack.SettingsFile] = []byte(file.Text)
		return files, nil
	}
	if file.Exists {
		files[pack.OldSettingsFile] = []byte(file.Text)
	}
	text, err := tomlfile.Template(values)
	files[pack.SettingsFile] = []byte(text)
	return files, err
}

type packCmd struct {
	File string `arg:"" help:"The ZIP file to make. It is never overwritten."`

	running bool // set by prepare
}

func (packCmd) Help() string {
	return "Whoever has the file can act as this master, so keep it private. " +
		"For a backup, the master can keep running. To move a master, stop it first.\n\n" +
		examples("opence-master pack master.zip", "opence-master --stack main pack master.zip")
}

// prepare takes up the variables and flags that serve last ran with, which this shell may not have.
func (c *packCmd) prepare(ctx context.Context, e *env) error {
	if _, err := os.Lstat(c.File); err == nil {
		return fmt.Errorf("%s exists: name another file", c.File)
	}
	if e.stack != "" {
		return nil
	}
	e.ignoreRunningServe = true
	settings, _, err := e.loadLocal()
	if err != nil {
		return err
	}
	run, err := readLastRun(settings)
	if err != nil {
		return err
	}
	for _, name := range run.Secrets {
		stored, err := settings.Folder().Get(ctx, name)
		if err != nil {
			return err
		}
		if stored == "" && settings.Given(name) == "" {
			return fmt.Errorf(`serve last ran with the variable %s, which the file would be missing: `+
				`set that variable here too, or store it with "opence-master secret set %s"`, name.Variable(), name)
		}
		if settings.Given(name) == "" {
			e.warnf("serve last ran with the variable %s, but the file gets the stored secret. "+
				"If they differ, set that variable here too, and pack again", name.Variable())
		}
	}
	e.environ, e.sources.flags, c.running = slices.Concat(run.Variables.Environ(), e.environ), run.Flags, run.Running
	return nil
}

func (c *packCmd) Run(
	ctx context.Context, e *env, settings *config.Settings, identity *config.Identity, secrets *config.Secrets, db store.Store,
) error {
	contents, err := packer{from: e.sources, settings: settings, identity: identity, secrets: secrets}.contents(ctx)
	if err != nil {
		return err
	}
	manifest, err := pack.Save(ctx, c.File, contents, db, time.Now())
	if err != nil {
		return fmt.Errorf("writing %s: %w", c.File, err)
	}
	maps.DeleteFunc(contents.Secrets, func(_ config.Name, secret string) bool { return secret == "" })
	e.printf("packed master %s in %s: its key, its settings, %s, and the registry with %s", manifest.Master, c.File,
		english.Plural(len(contents.Secrets), "secret", ""), english.Plural(manifest.Publishers, "publisher", ""))
	e.printf("keep it private: whoever has it can act as this master")
	if manifest.Damaged > 0 {
		e.warnf(`left out %s: "opence-master export" names them`, english.Plural(manifest.Damaged, "damaged item", ""))
	}
	if c.running {
		e.printf("serve is running, which is fine for a backup. If you are moving the master, " +
			"use a pack made while it is stopped, so that no later decision is left behind")
	}
	return nil
}
