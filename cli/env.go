package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/user"
	"strings"
	"sync"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// env is what a command runs in. It opens nothing until it is asked to.
// Run takes it only where what to open depends on the command's flags or settings.
type env struct {
	*output
	stack   string
	environ []string
	stdin   io.Reader

	configFlag string
	sources    sources
	// ignoreRunningServe keeps loadLocal from taking the settings that a running serve has recorded.
	ignoreRunningServe bool

	loaded  *config.Settings
	vault   config.Vault
	opener  *open.Opener // set with loaded
	opened  *master.Master
	closers []func() error
	damaged sync.Map // the versions of the items that have been warned of
}

// settings returns the settings of the master that the command is about.
func (e *env) settings(ctx context.Context) (*config.Settings, error) {
	if e.loaded != nil {
		return e.loaded, nil
	}
	settings, unknown, err := e.load(ctx)
	if err != nil {
		return nil, err
	}
	for _, variable := range unknown {
		e.warnf("%s is not a setting of this master, and is ignored", variable)
	}
	e.loaded = settings
	if e.vault == nil {
		e.vault = settings.Folder()
	}
	e.opener = &open.Opener{Settings: settings, Vault: e.vault, Log: e.stderr, Remote: e.stack != ""}
	e.closers = append(e.closers, e.opener.Close)
	return settings, nil
}

// settingsPath returns where the settings file is, or would be.
func (e *env) settingsPath() string {
	return cmp.Or(tomlfile.NamedPath(e.configFlag, e.environ), tomlfile.DefaultPath)
}

// load returns the settings, and the variables that are no settings.
func (e *env) load(ctx context.Context) (settings *config.Settings, unknown []string, err error) {
	if e.stack == "" {
		return e.loadLocal()
	}
	environ, vault, err := e.loadStack(ctx)
	if err != nil {
		return nil, nil, err
	}
	e.vault, e.sources = vault, sources{file: new(tomlfile.File), variables: tomlfile.Variables(environ)}
	return config.Load(environ)
}

// master opens the master that the command is about.
func (e *env) master(ctx context.Context) (*master.Master, error) {
	if e.opened != nil {
		return e.opened, nil
	}
	if _, err := e.settings(ctx); err != nil {
		return nil, err
	}
	m, isNew, err := e.opener.Master(ctx)
	if isNew && !e.opener.Create && e.stack == "" {
		e.warnf("%s is a new, empty database: if this master has run before, check MASTER_DB", m.Settings.DB)
	}
	e.opened = m
	return m, err
}

// warnOfDamage names a damaged item that the command goes on without, once.
func (e *env) warnOfDamage(damage *store.Damage) {
	if _, again := e.damaged.LoadOrStore(damage.Version, true); !again {
		e.warnf("%v", damage)
	}
}

// currentUser names the account that runs the command.
func currentUser() audit.Actor {
	actor := audit.Actor{Via: audit.CommandLine, Name: "operator"}
	if current, err := user.Current(); err == nil {
		actor.Name = current.Username
	}
	return actor
}

// actor names whoever runs the command, for the audit trail. Under sudo
// it has both their name and the account's, since anyone can set the variable.
func (e *env) actor() audit.Actor {
	actor := currentUser()
	for _, pair := range e.environ {
		variable, name, _ := strings.Cut(pair, "=")
		if (variable == "SUDO_USER" || variable == "DOAS_USER") && name != "" && name != actor.Name {
			actor.Name = protocol.Sanitize(name, maxAdminName/2) + " as " + actor.Name
			break
		}
	}
	return actor
}

// openInput opens a file until the command ends. For "-" it returns standard input.
func (e *env) openInput(path string) (io.Reader, error) {
	if path == "-" {
		return e.stdin, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, file.Close)
	return file, nil
}

func (e *env) close() error {
	var errs []error
	for _, closer := range e.closers {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
