package cli

import (
	"context"
	"errors"
	"io"
	"os/user"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/master/open"
)

// env is what a command runs in. It opens nothing until it is asked to.
// Run takes it only where what to open depends on the command's flags or settings.
type env struct {
	*output
	stack   string
	environ []string
	stdin   io.Reader

	// expectNewDB turns off the warning about an empty database, for the commands that fill one.
	expectNewDB bool

	loaded  *config.Settings
	vault   config.Vault
	opener  *open.Opener // set with loaded
	opened  *master.Master
	closers []func() error
}

// settings returns the settings of the master that the command is about.
func (e *env) settings(ctx context.Context) (*config.Settings, error) {
	if e.loaded != nil {
		return e.loaded, nil
	}
	if e.stack != "" {
		environ, vault, err := e.loadStack(ctx)
		if err != nil {
			return nil, err
		}
		e.environ, e.vault = environ, vault
	}
	settings, unknown, err := config.Load(e.environ)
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
	e.opener = &open.Opener{Settings: settings, Vault: e.vault, Log: e.stderr}
	e.closers = append(e.closers, e.opener.Close)
	return settings, nil
}

// master opens the master that the command is about. It warns of a new database,
// since a mistyped MASTER_DB would otherwise look like a master with nothing in it.
func (e *env) master(ctx context.Context) (*master.Master, error) {
	if e.opened != nil {
		return e.opened, nil
	}
	if _, err := e.settings(ctx); err != nil {
		return nil, err
	}
	m, isNew, err := e.opener.Master(ctx)
	if isNew && !e.expectNewDB && e.stack == "" {
		e.warnf("%s is a new, empty database: if this master has run before, check MASTER_DB", m.Settings.DB)
	}
	e.opened = m
	return m, err
}

// currentUser names whoever runs the command, for the audit trail.
func currentUser() audit.Actor {
	actor := audit.Actor{Via: audit.CommandLine, Name: "operator"}
	if current, err := user.Current(); err == nil {
		actor.Name = current.Username
	}
	return actor
}

func (e *env) close() error {
	var errs []error
	for _, closer := range e.closers {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
