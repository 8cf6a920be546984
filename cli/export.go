package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
)

type exportCmd struct {
	Public bool   `help:"Write only publishers, their keys and their statuses: no contact, application, reason or link."`
	Out    string `help:"The file to write, instead of standard output. Only its owner may read it." placeholder:"FILE"`
	Force  bool   `help:"Replace that file if it is an earlier export of this master."`
}

func (exportCmd) Help() string {
	return "Without --public, the file holds people's Discord names and ids. It never holds the master's key.\n\n" +
		examples(
			"opence-master export --out backup.json",
			"opence-master export --public --out publishers.json",
			"opence-master --stack prod export --out backup.json")
}

func (c *exportCmd) toFile() bool { return c.Out != "" && c.Out != "-" }

func (c *exportCmd) prepare(ctx context.Context, e *env) error {
	if !c.toFile() {
		return nil
	}
	if info, err := os.Stat(c.Out); err == nil {
		switch {
		case !info.Mode().IsRegular():
			return usageError(c.Out + " is not a regular file: name one, or leave out --out for standard output")
		case info.Size() > 0 && !c.Force:
			return fmt.Errorf("%s exists: name another file, or replace it with --force", c.Out)
		}
	}
	// These may be empty or absent, and are no less in use.
	settings, err := e.settings(ctx)
	if err == nil && isBeside(c.Out, settings.DB, "", "-wal", "-shm", "-journal", ".secrets") {
		err = usageError(c.Out + " is part of the master's database: name another file")
	}
	return err
}

// isBeside reports whether path is base with one of the suffixes, however their folder is spelled.
func isBeside(path, base string, suffixes ...string) bool {
	suffix, found := strings.CutPrefix(filepath.Base(path), filepath.Base(base))
	folder, folderErr := os.Stat(filepath.Dir(path))
	baseFolder, baseErr := os.Stat(filepath.Dir(base))
	return found && slices.Contains(suffixes, suffix) && folderErr == nil && baseErr == nil && os.SameFile(folder, baseFolder)
}

func (c *exportCmd) Run(ctx context.Context, db store.Store, identity *config.Identity, out *output) error {
	export := backup.Full
	if c.Public {
		export = backup.Public
	}
	write := func(w io.Writer) (backup.Summary, error) {
		summary, err := export(ctx, w, db, identity.KeyID(), time.Now())
		for _, damage := range summary.Damaged {
			out.warnf("left out: %v", damage)
		}
		return summary, err
	}
	if !c.toFile() {
		_, err := write(out.stdout)
		return err
	}
	summary, err := backup.Save(c.Out, write)
	if err != nil {
		return fmt.Errorf("writing %s: %w", c.Out, err)
	}
	publishers := english.Plural(summary.Publishers, "publisher", "")
	applications := english.Plural(summary.Applications, "application", "")
	out.printf("exported %s and %s of master %s to %s", publishers, applications, identity.KeyID(), c.Out)
	return nil
}
