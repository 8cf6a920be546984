package config

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/opence-serverless/master/shared/safefile"
)

// Vault keeps the settings that are secret, or are known only once the master runs.
type Vault interface {
	// Get returns a setting, or "" if there is none.
	Get(ctx context.Context, name Name) (string, error)
	// Put stores a setting.
	Put(ctx context.Context, name Name, value string) error
}

// Folder is a Vault that has a file for each setting.
type Folder string

// Folder returns the vault of a master that runs on one machine: a folder beside its database.
func (s *Settings) Folder() Folder { return Folder(s.BesideDB(".secrets")) }

// WasStored reports whether a setting has ever been put here, even if it was removed afterwards.
func (f Folder) WasStored(name Name) bool {
	_, err := os.Stat(filepath.Join(string(f), string(name)))
	return err == nil
}

// Get implements Vault.
func (f Folder) Get(_ context.Context, name Name) (string, error) {
	value, err := os.ReadFile(filepath.Join(string(f), string(name)))
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(value)), err
}

// Put implements Vault.
func (f Folder) Put(_ context.Context, name Name, value string) error {
	folder := string(f)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	// The master's user owns its database, or if that is on DynamoDB, the folder that it runs in.
	model := strings.TrimSuffix(folder, ".secrets")
	if _, err := os.Stat(model); err != nil {
		model = filepath.Dir(folder)
	}
	if err := ShareOwner(folder, model); err != nil {
		_ = os.Remove(folder) // only if it is empty
		return err
	}
	return safefile.Replace(filepath.Join(folder, string(name)), func(file *os.File) error {
		_, err := file.WriteString(value + "\n")
		return errors.Join(err, ShareOwner(file.Name(), model))
	})
}
