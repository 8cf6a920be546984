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
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// env is what a command runs in. It opens nothing until it is asked to.
type env struct {
	stack          string
	environ        []string
	stdin          io.Reader
	stdout, stderr io.Writer

	// expectNewDB turns off the warning about an empty database, for the commands that fill one.
	expectNewDB bool

	loaded  *config.Settings
	vault   config.Vault
	opener  *open.Opener // set with loaded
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

// store opens the master's store, once, whoever it belongs to.
func (e *env) store(ctx context.Context) (store.Store, error) {
	if _, err := e.settings(ctx); err != nil {
		return nil, err
	}
	return e.opener.Store(ctx)
}

// master opens the master that the command is about. It warns of a new database,
// since a mistyped MASTER_DB would otherwise look like a master with nothing in it.
func (e *env) master(ctx context.Context) (*master.Master, error) {
	if _, err := e.settings(ctx); err != nil {
		return nil, err
	}
	m, isNew, err := e.opener.Master(ctx)
	if isNew && !e.expectNewDB && e.stack == "" {
		e.warnf("%s is a new, empty database: if this master has run before, check MASTER_DB", m.Settings.DB)
	}
	return m, err
}

// line returns the master's line of masters.txt, for commands that call it over HTTP.
func (e *env) line(ctx context.Context) (protocol.Master, error) {
	m, err := e.master(ctx)
	if err != nil {
		return protocol.Master{}, err
	}
	return m.Line(ctx)
}

// actor names whoever runs the command, for the audit trail.
func (e *env) actor() audit.Actor {
	actor := audit.Actor{Via: audit.CommandLine, Name: "operator"}
	if current, err := user.Current(); err == nil {
		actor.Name = current.Username
	}
	return actor
}

// decide runs one operation as the command's actor, and prints its outcome.
func (e *env) decide(ctx context.Context, operation func(*master.Master, audit.Actor) (audit.Outcome, error)) error {
	m, err := e.master(ctx)
	if err != nil {
		return err
	}
	outcome, err := operation(m, e.actor())
	if err != nil {
		return err
	}
	e.printf("%s", outcome.Summary)
	if outcome.Warning != "" {
		e.warnf("%s", outcome.Warning)
	}
	return nil
}

func (e *env) close() error {
	var errs []error
	for _, closer := range e.closers {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
