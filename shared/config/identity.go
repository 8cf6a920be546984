package config

import (
	"context"
	"fmt"
	"sync"

	"github.com/opence-serverless/master/shared/protocol"
)

// Identity is what others know a master by: its key and its URL.
type Identity struct {
	secrets *Secrets
	public  protocol.PublicKey

	mu     sync.Mutex
	secret *protocol.SecretKey
}

// NewIdentity returns the identity of the master with the given key. If secret
// is nil, it is read from the vault when it is first needed.
func NewIdentity(secrets *Secrets, public protocol.PublicKey, secret *protocol.SecretKey) *Identity {
	return &Identity{secrets: secrets, public: public, secret: secret}
}

// KeyID returns the id of the master's key.
func (id *Identity) KeyID() protocol.KeyID { return id.public.ID() }

// SecretKey returns the master's key, and refuses one that is not the pinned key.
func (id *Identity) SecretKey(ctx context.Context) (protocol.SecretKey, error) {
	id.mu.Lock()
	defer id.mu.Unlock()
	if id.secret != nil {
		return *id.secret, nil
	}
	text, err := id.secrets.vault.Get(ctx, Key)
	if err != nil {
		return protocol.SecretKey{}, fmt.Errorf("reading the master's key: %w", err)
	}
	key, err := protocol.ParseKeyFile(text)
	if err != nil {
		return protocol.SecretKey{}, fmt.Errorf("the stored master key: %w", err)
	}
	if key.Public() != id.public {
		return protocol.SecretKey{}, fmt.Errorf("the stored master key has id %s, but this master is %s",
			key.Public().ID(), id.KeyID())
	}
	id.secret = &key
	return key, nil
}

// Line returns the master's line of masters.txt: its URL and public key.
// Without a public URL it has the address that serve listens on.
func (id *Identity) Line(ctx context.Context) (protocol.Master, error) {
	settings := id.secrets.settings
	line := protocol.Master{URL: settings.PublicURL, Key: id.public}
	var err error
	if line.URL == "" {
		line.URL, err = id.secrets.Get(ctx, PublicURL)
	}
	if line.URL == "" {
		line.URL = settings.LocalURL()
	}
	return line, err
}
