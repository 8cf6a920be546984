package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
)

// watchDatabase returns a loop that fails once path is no longer the file that it is now. SQLite would go on with
// the old file, so serve would look healthy while its writes were lost, and no command's decision reached it.
func watchDatabase(ctx context.Context, path string) func() error {
	opened, err := os.Stat(path)
	return func() error {
		for err == nil && sleep.For(ctx, time.Second) {
			current, statErr := os.Stat(path)
			if errors.Is(statErr, os.ErrNotExist) || statErr == nil && !os.SameFile(opened, current) {
				return fmt.Errorf("%s was moved, deleted or replaced while serve was using it: "+
					"put it back or restore a backup, and start serve again", path)
			}
		}
		return err
	}
}
