package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master/open"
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
			return usageError(c.Out + " is not a regular file: name one, or leave out --out for standard output")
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

type importCmd struct {
	File   string `arg:"" help:"An export of this master or of a trusted peer, or - for standard input."`
	DryRun bool   `help:"Check the file and say what would change, without changing it."`

	contents *backup.Contents // set by prepare
}

func (importCmd) Help() string {
	return "It checks the whole file first, deletes nothing, and is safe to run again.\n\n" + examples(
		"opence-master import --dry-run backup.json",
		"opence-master import backup.json",
		"opence-master --stack prod import backup.json")
}

// prepare reads the file first, since opening the master would tie a new database to what may be the wrong key.
func (c *importCmd) prepare(ctx context.Context, e *env) error {
	contents, err := c.read(ctx, e)
	if err != nil {
		return fmt.Errorf("nothing was imported from %s: %w", c.File, err)
	}
	c.contents = contents
	if _, err := e.master(ctx); !errors.Is(err, open.ErrNoMaster) {
		return err
	}
	if c.DryRun {
		// A dry run leaves nothing behind, so it tries the file on a database of its own.
		folder, err := os.MkdirTemp("", "opence-import-")
		if err != nil {
			return err
		}
		e.closers = append(e.closers, func() error { return os.RemoveAll(folder) })
		e.warnf("the import would make a new database, %s", e.loaded.DB)
		e.loaded.DB = filepath.Join(folder, "master.db")
	}
	e.opener.Create = true
	_, err = e.master(ctx)
	if err == nil && !c.DryRun {
		e.warnf("made a new database, %s", e.loaded.DB)
	}
	return err
}

func (c *importCmd) Run(ctx context.Context, importer *backup.Importer, actor audit.Actor, out *output) (err error) {
	importer.Progress = importProgress(out)
	var report backup.Report
	verb := "added or updated"
	if c.DryRun {
		verb = "would be " + verb
		report, err = importer.DryRun(ctx, c.contents)
	} else {
		report, err = importer.Import(ctx, actor, c.contents)
	}
	if err != nil {
		return err
	}
	for _, tally := range report.Tallies {
		out.printf("%s: %d of %d %s", tally.What, tally.Changed, tally.InFile, verb)
	}
	for _, warning := range report.Warnings {
		out.warnf("%s", warning)
	}
	if c.DryRun {
		out.printf("dry run: %d entries would change", report.Changed())
	} else {
		out.printf("imported: %d entries changed", report.Changed())
	}
	return nil
}

// read returns the file's contents, if they are valid and this master may take them.
func (c *importCmd) read(ctx context.Context, e *env) (*backup.Contents, error) {
	source := e.stdin
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > backup.MaxBytes {
			return nil, backup.ErrTooLarge
		}
		source = file
	}
	contents, err := backup.Read(source)
	if err != nil {
		return nil, err
	}
	settings, err := e.settings(ctx)
	if err != nil {
		return nil, err
	}
	self := settings.PublicKey
	if self.IsZero() || settings.Given(config.Key) != "" {
		key, err := settings.ReadKey()
		if err != nil {
			return nil, fmt.Errorf("%w\nImport needs the key of the master that made the export", err)
		}
		self = key.Public()
	}
	return contents.For(self.ID(), &settings.Peering, time.Now())
}

// importProgress prints a line each second, and at the end of each sort of entry that is written.
func importProgress(out *output) func(checking bool, what string, done, total int) {
	last := time.Now()
	return func(checking bool, what string, done, total int) {
		if time.Since(last) < time.Second && (checking || done < total) {
			return
		}
		verb := "importing"
		last = time.Now()
		if checking {
			verb = "checking"
		}
		fmt.Fprintf(out.stderr, "%s %s: %d of %d\n", verb, what, done, total)
	}
}
