package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/opence-serverless/master/shared/safefile"
)

// AddFile writes a file with safefile.Replace, and makes its folder. It leaves a file that exists, and then reports false.
func AddFile(path string, content []byte) (added bool, err error) {
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return false, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	err = safefile.Replace(path, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
	return err == nil, err
}

// ReadFolder returns the files of a folder by name, or none if there is no such folder.
func ReadFolder(files fs.FS, dir string) (map[string][]byte, error) {
	entries, err := fs.ReadDir(files, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	contents := map[string][]byte{}
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !filepath.IsLocal(entry.Name()) {
			continue
		}
		contents[entry.Name()], err = readSmall(files, path.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// readSmall reads a file that is no larger than settings, keys and certificates are.
func readSmall(files fs.FS, name string) ([]byte, error) {
	const maxBytes = 1 << 20
	if info, err := fs.Stat(files, name); err == nil && info.Size() > maxBytes {
		return nil, fmt.Errorf("%s is over 1 MiB", name)
	}
	return fs.ReadFile(files, name)
}
