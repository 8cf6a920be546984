// Package safefile replaces a file so that a failure, such as a full disk, leaves what was there.
package safefile

import (
	"errors"
	"os"
	"path/filepath"
)

// TempPattern names a file that is still being written. Only a crash leaves one behind.
const TempPattern = ".unfinished-*"

// Replace writes a file that only its owner may read. It writes beside path, and then renames.
func Replace(path string, write func(*os.File) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), TempPattern) // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(write(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
