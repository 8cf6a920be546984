// Package open opens a master from a process's own settings, on SQLite or
// DynamoDB. It is for the command line and the prober, never for a Lambda
// function, which would then link in SQLite and all the SDK's sources of credentials.
package open

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/clock"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// ErrNoMaster means that MASTER_DB names a file that no master has been started in.
var ErrNoMaster = errors.New(`check it and the folder that you are in, ` +
	`bring back a lost database with "opence-master restore FILE", or start a new master with "opence-master serve"`)

// lostError is an ErrNoMaster whose database has backups.
type lostError struct{ db, backups string }

func (e lostError) Error() string {
	return fmt.Sprintf(`%s is missing, but %s has backups of it. Run "opence-master restore FILE" with the newest, `+
		`or with a file from "pack" if that is newer. To start with an empty database, move that folder away`, e.db, e.backups)
}

func (lostError) Unwrap() error { return ErrNoMaster }

// CheckNotLost returns an error if the database is missing, and there are backups of it.
// A new, empty master in its place would look healthy, and turn every game server away.
func CheckNotLost(s *config.Settings) error {
	if _, err := os.Stat(s.DB); s.OnDynamoDB() || !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	backups, _ := os.ReadDir(s.BackupFolder()) // no folder means no backups
	if key, err := s.ReadKey(); err == nil {   // masters may share the folder
		backups = slices.DeleteFunc(backups, func(file os.DirEntry) bool {
			return strings.HasPrefix(file.Name(), "master-") && !strings.Contains(file.Name(), string(key.Public().ID()))
		})
	}
	if len(backups) == 0 {
		return nil
	}
	return lostError{s.DB, s.BackupFolder()}
}

func noMaster(s *config.Settings) error {
	if err := CheckNotLost(s); err != nil {
		return err
	}
	path, err := filepath.Abs(s.DB)
	if err != nil {
		return err
	}
	problem := &config.Error{Setting: config.DB, Problem: "names " + path + ", where there is no master"}
	return fmt.Errorf("%w: %w", problem, ErrNoMaster)
}

// openStore opens the store that MASTER_DB names, and returns how to close it.
func openStore(ctx context.Context, s *config.Settings, create bool) (store.Store, func() error, error) {
	registry, live, onDynamoDB := s.Tables()
	if !onDynamoDB {
		openFile := sqlite.OpenExisting
		if create {
			openFile = sqlite.Open
		}
		db, err := openFile(ctx, s.DB, time.Now)
		if !create && errors.Is(err, os.ErrNotExist) {
			err = noMaster(s)
		}
		if err != nil {
			return nil, nil, err
		}
		return db, db.Close, nil
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	tables := dynamo.Tables{Registry: registry, Live: live, Scratch: s.ScratchTable}
	return dynamo.New(dynamodb.NewFromConfig(aws), tables, time.Now), func() error { return nil }, nil
}

// Opener opens the master that its settings describe. It opens the store when
// it is first needed. It is not safe for concurrent use.
type Opener struct {
	Settings *config.Settings
	Vault    config.Vault
	Log      io.Writer
	// AlsoLog, if it is set, gets the master's log too.
	AlsoLog slog.Handler
	// Create lets it make the database. Only a command that starts or fills a master sets it.
	Create bool
	// Remote says that the master runs elsewhere, on a clock that is right.
	Remote bool

	store      store.Store
	closeStore func() error
}

// Store returns the store, whichever master it belongs to.
func (o *Opener) Store(ctx context.Context) (store.Store, error) {
	var err error
	if o.store == nil {
		o.store, o.closeStore, err = openStore(ctx, o.Settings, o.Create)
	}
	return o.store, err
}

// Close closes the store, if it is open. A later call that needs the store opens it again.
func (o *Opener) Close() error {
	if o.store == nil {
		return nil
	}
	o.store = nil
	return o.closeStore()
}

// Master opens the master for its operator, and ties the database to its key.
// isNew reports that the database belonged to no master before.
func (o *Opener) Master(ctx context.Context) (m *master.Master, isNew bool, err error) {
	// The key comes first, so that a command run in the wrong folder leaves no database there.
	key, secret, err := o.readKey(o.Settings.Given(config.Key) != "")
	if errors.Is(err, os.ErrNotExist) {
		return nil, false, fmt.Errorf(
			"%w\nRun this in the master's folder, with its settings; or make a master with \"opence-master serve\"", err)
	}
	if err != nil {
		return nil, false, err
	}
	m, err = o.build(ctx, key, secret)
	if err != nil {
		return nil, false, err
	}
	owner, err := registry.OwnedBy(ctx, m.Store)
	// DynamoDB's tables are only ever made on purpose, and belong to the first master that opens them.
	if err == nil && owner.IsZero() && !o.Create && !o.Settings.OnDynamoDB() {
		return nil, false, noMaster(o.Settings)
	}
	if err == nil && owner != key {
		err = registry.Bind(ctx, m.Store, key)
		if owner.IsZero() && !o.Settings.OnDynamoDB() {
			err = errors.Join(err, o.shareOwner())
		}
	}
	if err != nil {
		return nil, false, explainStoreError(err)
	}
	return m, owner.IsZero(), nil
}

// shareOwner gives a new database to the owner of the key file, in case root is filling it for the service's user.
func (o *Opener) shareOwner() error {
	var errs []error
	for _, suffix := range []string{"", "-wal", "-shm"} {
		errs = append(errs, config.ShareOwner(o.Settings.DB+suffix, o.Settings.Key))
	}
	return errors.Join(errs...)
}

// ForProber opens the master for a prober, which signs nothing. It refuses a database that is not
// that master's: games ignore probes that name another master, and would all be failed.
func (o *Opener) ForProber(ctx context.Context) (*master.Master, error) {
	key, _, err := o.readKey(false)
	if err != nil {
		return nil, fmt.Errorf("give --master URL, or set MASTER_DB and MASTER_PUBLIC_KEY: %w", err)
	}
	m, err := o.build(ctx, key, nil)
	if err != nil {
		return nil, err
	}
	owner, err := registry.OwnedBy(ctx, m.Store)
	if err == nil {
		_, err = health.All(ctx, m.Store) // the other table
	}
	switch {
	case err != nil:
		return nil, explainStoreError(err)
	case owner.IsZero() && !o.Settings.OnDynamoDB(): // a new stack's task starts before any command has opened its tables
		return nil, noMaster(o.Settings)
	case !owner.IsZero() && owner != key:
		setting := config.PublicKey
		if o.Settings.PublicKey.IsZero() {
			setting = config.Key
		}
		return nil, &config.Error{Setting: setting, Problem: fmt.Sprintf(
			"is key id %s, but the database belongs to %s: use that master's key, or another MASTER_DB", key.ID(), owner.ID())}
	}
	return m, nil
}

// readKey returns the master's public key. It reads the secret key too if that
// is wanted, or if the settings have no public key.
func (o *Opener) readKey(wantSecret bool) (protocol.PublicKey, *protocol.SecretKey, error) {
	if !wantSecret && !o.Settings.PublicKey.IsZero() {
		return o.Settings.PublicKey, nil, nil
	}
	secret, err := o.Settings.ReadKey()
	if err != nil {
		return protocol.PublicKey{}, nil, err
	}
	return secret.Public(), &secret, nil
}

func (o *Opener) build(ctx context.Context, key protocol.PublicKey, secret *protocol.SecretKey) (*master.Master, error) {
	db, err := o.Store(ctx)
	if err != nil {
		return nil, err
	}
	log := master.NewLog(o.Log, o.Settings)
	if o.AlsoLog != nil {
		log = slog.New(slog.NewMultiHandler(log.Handler(), o.AlsoLog))
	}
	now := time.Now
	if o.Settings.OnDynamoDB() && o.Remote && len(o.Settings.Peering.Peers) > 0 {
		now = clock.NotBehind(ctx, db, now)
	}
	return master.New(master.Parts{
		Settings: o.Settings, Key: key, Secret: secret, Store: db, Vault: o.Vault,
		Now: now, Log: log,
	}), nil
}

// EnsureKey makes the master's key file if there is none, but only for a
// database that has no master yet. It reports whether it made one.
func (o *Opener) EnsureKey(ctx context.Context) (made bool, err error) {
	if _, err := o.Settings.ReadKey(); !errors.Is(err, os.ErrNotExist) || !o.Settings.PublicKey.IsZero() {
		return false, nil // Master reports any other fault
	}
	db, err := o.Store(ctx)
	if err != nil {
		return false, err
	}
	owner, err := registry.OwnedBy(ctx, db)
	if err != nil {
		return false, explainStoreError(err)
	}
	if !owner.IsZero() {
		return false, &config.Error{Setting: config.Key, Problem: fmt.Sprintf(
			"names a file that doesn't exist, and the database belongs to key id %s, which players have in "+
				"masters.txt: restore that key's file",
			owner.ID())}
	}
	err = config.WriteKeyFile(o.Settings.Key, protocol.GenerateKey())
	return err == nil, err
}

func explainStoreError(err error) error {
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return fmt.Errorf(
			"MASTER_DB's tables are not in this AWS account and region: run \"opence-master create-tables\"\n%w", err)
	}
	return err
}
