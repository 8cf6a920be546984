package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/store"
)

type importCmd struct {
	File   string `arg:"" help:"An export of this master or of a trusted peer, or - for standard input."`
	DryRun bool   `help:"Check the file and say what would change, without changing it."`

	// Set by prepare:
	contents *backup.Contents
	own      bool // the file is this master's, and not a peer's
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
	_, err = e.master(ctx)
	if store.IsDamage(err) && c.own && !c.DryRun {
		// The record of the database's owner is damaged. The key and the file name the same master, so write it again.
		e.opener.Create = true
		_, err = e.master(store.Mending(ctx))
	}
	if !errors.Is(err, open.ErrNoMaster) {
		return err
	}
	if c.DryRun {
		// A dry run leaves nothing behind, so it tries the file on a database of its own.
		if err := e.opener.Close(); err != nil { // MASTER_DB may be a database that has no master yet
			return err
		}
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

// open opens the file, which is read twice. So what comes through a pipe is first copied to a temporary file.
func (c *importCmd) open(e *env) (*os.File, error) {
	pipe := e.stdin
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return nil, err
		}
		e.closers = append(e.closers, file.Close)
		if info, err := file.Stat(); err != nil || info.Mode().IsRegular() {
			return file, err
		}
		pipe = file
	}
	temp, err := os.CreateTemp("", "opence-import-") // mode 0600
	if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, temp.Close, func() error { return os.Remove(temp.Name()) })
	_, err = io.Copy(temp, io.LimitReader(pipe, backup.MaxBytes+1))
	return temp, err
}

// read returns the file's contents, if they are valid and this master may take them.
func (c *importCmd) read(ctx context.Context, e *env) (*backup.Contents, error) {
	source, err := c.open(e)
	if err != nil {
		return nil, err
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
	c.own = contents.Master() == self.ID()
	return contents.For(self.ID(), &settings.Peering, time.Now())
}

// importProgress prints a line each second, and at the end of each sort of entry that takes several batches to write.
func importProgress(out *output) func(checking bool, what string, done, total int) {
	last := time.Now()
	return func(checking bool, what string, done, total int) {
		if time.Since(last) < time.Second && (checking || done < total || total <= store.MaxWrites) {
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
