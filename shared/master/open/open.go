// Package open opens a master from a process's own settings, on SQLite or
// DynamoDB. It is for the command line and the prober, never for a Lambda
// function, which would then link in SQLite and all the SDK's sources of credentials.
package open

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// Store opens the store that MASTER_DB names, and returns how to close it.
func Store(ctx context.Context, s *config.Settings) (store.Store, func() error, error) {
	registry, live, onDynamoDB := s.Tables()
	if !onDynamoDB {
		db, err := sqlite.Open(ctx, s.DB, time.Now)
		if err != nil {
			return nil, nil, err
		}
		return db, db.Close, nil
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	tables := dynamo.Tables{Registry: registry, Live: live}
	return dynamo.New(dynamodb.NewFromConfig(aws), tables, time.Now), func() error { return nil }, nil
}

// Opener opens the master that its settings describe. It opens the store when
// it is first needed, and only once. It is not safe for concurrent use.
type Opener struct {
	Settings *config.Settings
	Vault    config.Vault
	Log      io.Writer

	store      store.Store
	closeStore func() error
}

// Store returns the store, whichever master it belongs to.
func (o *Opener) Store(ctx context.Context) (store.Store, error) {
	var err error
	if o.store == nil {
		o.store, o.closeStore, err = Store(ctx, o.Settings)
	}
	return o.store, err
}

// Close closes the store, if it was opened.
func (o *Opener) Close() error {
	if o.store == nil {
		return nil
	}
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
	if err == nil && owner != key {
		err = registry.Bind(ctx, m.Store, key)
	}
	if err != nil {
		return nil, false, explainStoreError(err)
	}
	return m, owner.IsZero(), nil
}

// ForProber opens the master for a prober, which signs nothing and does not check whose the database is.
func (o *Opener) ForProber(ctx context.Context) (*master.Master, error) {
	key, _, err := o.readKey(false)
	if err != nil {
		return nil, fmt.Errorf("give --master URL, or set MASTER_DB and MASTER_PUBLIC_KEY: %w", err)
	}
	return o.build(ctx, key, nil)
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
	return master.New(master.Parts{
		Settings: o.Settings, Key: key, Secret: secret, Store: db, Vault: o.Vault,
		Now: time.Now, Log: master.NewLog(o.Log, o.Settings),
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
			"names no file, and the database belongs to key id %s, which players have pinned: restore that key's file",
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
