package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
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
	opened  store.Store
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
	return settings, nil
}

// store opens the master's store, once, whoever it belongs to.
func (e *env) store(ctx context.Context) (store.Store, error) {
	if e.opened != nil {
		return e.opened, nil
	}
	settings, err := e.settings(ctx)
	if err != nil {
		return nil, err
	}
	db, closeDB, err := open.OpenStore(ctx, settings)
	if err == nil {
		e.opened, e.closers = db, append(e.closers, closeDB)
	}
	return db, err
}

// master opens the master that the command is about.
func (e *env) master(ctx context.Context) (*master.Master, error) {
	settings, err := e.settings(ctx)
	if err != nil {
		return nil, err
	}
	parts := master.Parts{Settings: settings, Key: settings.PublicKey, Vault: e.vault, Now: time.Now, Log: master.NewLog(e.stderr, settings)}
	// The key comes first, so that a command run in the wrong folder leaves no database there.
	if parts.Key.IsZero() || settings.Given(config.Key) != "" {
		key, err := settings.ReadKey()
		if errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("%w\nRun this in the master's folder, with its settings; or make a master with \"opence-master serve\"", err)
		}
		if err != nil {
			return nil, err
		}
		parts.Key, parts.Secret = key.Public(), &key
	}
	parts.Store, err = e.store(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.bind(ctx, parts); err != nil {
		return nil, explainStoreError(err)
	}
	return master.New(parts), nil
}

// bind ties the database to the master's key. It warns of a new one, since a
// mistyped MASTER_DB would otherwise look like a master with nothing in it.
func (e *env) bind(ctx context.Context, parts master.Parts) error {
	owner, err := registry.OwnedBy(ctx, parts.Store)
	if err != nil || owner == parts.Key {
		return err
	}
	if owner.IsZero() && !e.expectNewDB && e.stack == "" {
		e.warnf("%s is a new, empty database: if this master has run before, check MASTER_DB", parts.Settings.DB)
	}
	return registry.Bind(ctx, parts.Store, parts.Key)
}

func explainStoreError(err error) error {
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return fmt.Errorf("MASTER_DB's tables are not in this AWS account and region: run \"opence-master create-tables\"\n%w", err)
	}
	return err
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
	actor := audit.Actor{Door: audit.CommandLine, Name: "operator"}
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
