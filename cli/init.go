package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"

	"github.com/opence-serverless/master/cli/pack"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/master"
)

type machineCommands struct {
	Init      initCmd      `cmd:"" help:"Make a new master here: its key, its database and a commented master.toml."`
	Pack      packCmd      `cmd:"" help:"Save the whole master in one file, to move it or back it up: its key, settings, secrets and data."`
	Restore   restoreCmd   `cmd:"" help:"Bring a master back from a file that pack made, or from a daily backup."`
	TestAlarm testAlarmCmd `cmd:"" help:"Send a test alarm, to see that serve's alarms reach you."`
}

type initCmd struct{ kong.Plugins }

func (initCmd) Help() string {
	return "master.toml gets the settings that you give as flags or MASTER_ variables, and comments that explain all " +
		"the others. An existing key or database is kept.\n\n" + examples(
		`opence-master init --domain master.example.org --name "EU Master" --contact admin@example.org`,
		"opence-master init --public-url https://master.example.org --trusted-proxies 127.0.0.1")
}

func (c *initCmd) Run(ctx context.Context, e *env) error {
	if e.stack != "" {
		return usageError("init makes a master here, and takes no --stack")
	}
	path := e.settingsPath()
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists, so this is a master's folder already: edit that file, or use another folder", path)
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	e.sources = sources{file: &tomlfile.File{Path: path}, flags: flagValues(c.Plugins[0])}
	e.ignoreRunningServe = true
	if _, err := e.settings(ctx); err != nil {
		return err
	}
	text, err := settingsText(e.sources)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	m, err := openOrCreate(ctx, e)
	if err != nil {
		return err
	}
	line, err := m.Line(ctx)
	if err != nil {
		return err
	}
	// The file comes last, so that init can be run again after any failure.
	if _, err := pack.AddFile(path, []byte(text)); err != nil {
		return err
	}
	e.printf("wrote %s: it explains every setting", path)
	e.printf("masters.txt line: %s", line)
	e.printf(`next, start it with "opence-master serve"`)
	if m.Settings.Domain != "" {
		e.printf("serve will get a certificate from %s, and accept that authority's terms for you", m.Settings.ACMEURL)
	}
	for _, name := range secretNames() {
		if m.Settings.Given(name) != "" {
			e.warnf(`%s is a secret, so the file doesn't have it: store it with "opence-master secret set %s"`,
				name.Variable(), name)
		}
	}
	if !config.IsPath(config.Key, m.Settings.Key) {
		e.warnf("MASTER_KEY holds the key itself, so the file doesn't have it: keep that variable set, " +
			"or save its value as master.key beside the file")
	}
	warnOfMissingSetup(ctx, e.output, m)
	return nil
}

// settingsText returns a new settings file that has the variables and flags.
func settingsText(from sources) (string, error) {
	values := from.overrides().Storable()
	if from.file.Dir() != "." { // their paths are relative to the current folder, and the file's would not be
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		values = values.InFolder(dir)
	}
	return tomlfile.Template(values)
}

// openOrCreate opens the master. On first start it makes the database and the key, and says so.
func openOrCreate(ctx context.Context, e *env) (*master.Master, error) {
	settings, err := e.settings(ctx)
	if err != nil {
		return nil, err
	}
	e.opener.Create = true
	made, err := e.opener.EnsureKey(ctx)
	if err != nil {
		return nil, err
	}
	if made {
		e.printf("made the master's key, %s: back it up, because every player's masters.txt depends on it", settings.Key)
	}
	return e.master(ctx)
}
