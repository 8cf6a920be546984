package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAWriteThatSucceedsReplacesTheFile(t *testing.T) {
	for want, writeErr := range map[string]error{"new": nil, "old": errors.New("the disk is full")} {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Replace(path, func(file *os.File) error {
			_, err := file.WriteString("new")
			return errors.Join(err, writeErr)
		})
		if !errors.Is(err, writeErr) {
			t.Errorf("got the error %v, want %v", err, writeErr)
		}
		if got, err := os.ReadFile(path); string(got) != want {
			t.Errorf("the file holds %q (%v), want %q", got, err, want)
		}
		if left, err := os.ReadDir(dir); len(left) != 1 {
			t.Errorf("the folder holds %v (%v), want only the file", left, err)
		}
	}
}
