package config

import (
	"context"
	"fmt"
	"sync"
	"time"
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
