package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
)

type exportCmd struct {
	Public bool   `help:"Write only publishers, their keys and their statuses: no contact, application, reason or link."`
	Out    string `help:"The file to write, instead of standard output. Only its owner may read it." placeholder:"FILE"`
	Force  bool   `help:"Replace that file if it exists."`
}

func (exportCmd) Help() string {
	return "Without --public, the file holds people's Discord names and ids. It never holds the master's key.\n\n" +
		examples(
			"opence-master export --out backup.json",
			"opence-master export --public --out publishers.json",
			"opence-master --stack prod export --out backup.json")
}

func (c *exportCmd) toFile() bool { return c.Out != "" && c.Out != "-" }

func (c *exportCmd) prepare(context.Context, *env) error {
	if info, err := os.Stat(c.Out); c.toFile() && err == nil {
		switch {
		case !info.Mode().IsRegular():
			return usageError(fmt.Sprintf("%s is not a regular file: name one, or leave out --out for standard output",
				c.Out))
		case info.Size() > 0 && !c.Force:
			return fmt.Errorf("%s exists: name another file, or replace it with --force", c.Out)
		}
	}
	return nil
}

func (c *exportCmd) Run(ctx context.Context, db store.Store, identity *config.Identity, out *output) error {
	read := backup.Full
	if c.Public {
		read = backup.Public
	}
	file, err := read(ctx, db, identity.KeyID(), time.Now())
	if err != nil {
		return err
	}
	if !c.toFile() {
		return file.Write(out.stdout)
	}
	if err := save(c.Out, file); err != nil {
		return fmt.Errorf("writing %s: %w", c.Out, err)
	}
	publishers := english.Plural(len(file.Publishers), "publisher", "")
	applications := english.Plural(len(file.Applications), "application", "")
	out.printf("exported %s and %s of master %s to %s", publishers, applications, file.Master, c.Out)
	return nil
}

// save writes beside path and renames, so that a failure leaves no partial backup.
func save(path string, file *backup.File) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".export-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(file.Write(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
