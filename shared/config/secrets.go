package config

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// How long a process goes on using what it read from the vault.
const (
	foundLife  = 5 * time.Minute
	absentLife = 5 * time.Second
)

// Secrets reads the settings that a Vault may hold, and caches them.
type Secrets struct {
	settings *Settings
	vault    Vault
	now      func() time.Time

	mu     sync.Mutex
	cached map[Name]cachedSecret
}

type cachedSecret struct {
	text  string
	until time.Time
}

// NewSecrets returns a reader with an empty cache.
func NewSecrets(settings *Settings, vault Vault, now func() time.Time) *Secrets {
	return &Secrets{settings: settings, vault: vault, now: now, cached: map[Name]cachedSecret{}}
}

// Get returns a setting from the environment or else the vault, or "".
func (s *Secrets) Get(ctx context.Context, name Name) (string, error) {
	if given := s.settings.Given(name); given != "" {
		return given, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached := s.cached[name]; s.now().Before(cached.until) {
		return cached.text, nil
	}
	text, err := s.vault.Get(ctx, name)
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", name.Variable(), err)
	}
	life := foundLife
	if text == "" {
		life = absentLife
	}
	s.cached[name] = cachedSecret{text: text, until: s.now().Add(life)}
	return text, nil
}

// LinkingOn reports whether players can link, which takes a client id and its secret.
func (s *Secrets) LinkingOn(ctx context.Context) (bool, error) {
	if s.settings.Discord.ClientID == "" {
		return false, nil
	}
	secret, err := s.Get(ctx, DiscordClientSecret)
	return secret != "", err
}

// NetlistOn reports whether the master builds and serves a netlist.
func (s *Secrets) NetlistOn(ctx context.Context) (bool, error) {
	if s.settings.NetlistForced() {
		return s.settings.Netlist.On, nil
	}
	return s.LinkingOn(ctx)
}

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
