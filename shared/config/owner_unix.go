//go:build unix

package config

import (
	"fmt"
	"os"
	"syscall"
)

// ShareOwner gives a file to the owner of model, which is one of the master's files, so that
// the master can read what root writes for it. It does nothing if there is no model.
func ShareOwner(path, model string) error {
	owner, found := ownerOf(model)
	if current, _ := ownerOf(path); !found || owner.Uid == 0 || current.Uid == owner.Uid {
		return nil
	}
	if err := os.Lchown(path, int(owner.Uid), int(owner.Gid)); err != nil {
		return fmt.Errorf("run this as the user who owns %s, or the master won't be able to read it: %w", model, err)
	}
	return nil
}

func ownerOf(path string) (owner syscall.Stat_t, found bool) {
	err := syscall.Stat(path, &owner)
	return owner, err == nil
}
