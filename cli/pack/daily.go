package pack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// CheckEvery is how often Daily.Run should be called.
const CheckEvery = time.Hour

// Daily keeps a pack for each day, by UTC, in a folder. It touches no file there that isn't this master's backup.
type Daily struct {
	Folder   string
	Days     int
	Master   protocol.KeyID
	Store    store.Store
	Contents func(context.Context) (Contents, error)
	Now      func() time.Time
}

// dailyFile is one backup in the folder.
type dailyFile struct {
	path       string
	day        time.Time
	publishers int // -1 if it can't be read
}

// Run makes today's backup unless there is a good one, and deletes those whose time is up.
//
// A registry never loses a publisher, so the last good backup is the newest of those with the most publishers.
// That one is never replaced or deleted: a database that was lost or damaged must not age it out.
func (d Daily) Run(ctx context.Context) error {
	now := d.Now().UTC()
	if err := os.MkdirAll(d.Folder, 0o700); err != nil {
		return err
	}
	files, err := d.list()
	if err != nil {
		return err
	}
	today := dailyFile{path: d.pathFor(now), day: now.Truncate(24 * time.Hour), publishers: -1}
	good := lastGood(files)
	isToday := func(f dailyFile) bool { return f.path == today.path && f.publishers >= max(good.publishers, 0) }
	if !slices.ContainsFunc(files, isToday) {
		today.publishers, err = d.save(ctx, today.path, now)
		switch {
		case err != nil:
			err = fmt.Errorf("writing %s: %w", today.path, err)
		case today.publishers < good.publishers:
			err = fmt.Errorf(`the database has %d publishers, and %s has %d: bring them back with "opence-master restore", `+
				"or if you meant to lose them, delete the older backups", today.publishers, good.path, good.publishers)
		default:
			good = today
		}
	}
	for _, f := range files {
		// It may be CheckEvery until the next run.
		if f.path != good.path && f.path != today.path && !now.Add(CheckEvery).Before(f.day.AddDate(0, 0, d.Days)) {
			err = errors.Join(err, os.Remove(f.path))
		}
	}
	return err
}

func (d Daily) pathFor(day time.Time) string {
	return filepath.Join(d.Folder, d.prefix()+day.Format(time.DateOnly)+".zip")
}

func (d Daily) prefix() string { return "master-" + string(d.Master) + "-" }

func (d Daily) save(ctx context.Context, path string, now time.Time) (publishers int, err error) {
	contents, err := d.Contents(ctx)
	if err != nil {
		return -1, err
	}
	manifest, err := Save(ctx, path, contents, d.Store, now)
	return manifest.Publishers, err
}

// list returns the backups, oldest first. It deletes what a crash has left half written.
func (d Daily) list() (files []dailyFile, err error) {
	entries, err := os.ReadDir(d.Folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		f := dailyFile{path: filepath.Join(d.Folder, entry.Name()), publishers: -1}
		if unfinished, _ := filepath.Match(tempPattern, entry.Name()); unfinished {
			if info, err := entry.Info(); err == nil && d.Now().Sub(info.ModTime()) > CheckEvery {
				if err := os.Remove(f.path); err != nil {
					return nil, err
				}
			}
			continue
		}
		const suffix = time.DateOnly + ".zip"
		name := entry.Name()
		f.day, err = time.Parse(suffix, name[max(0, len(name)-len(suffix)):])
		if err != nil || f.path != d.pathFor(f.day) {
			continue
		}
		if r, err := Open(f.path); err == nil {
			f.publishers = r.Publishers
			r.Close()
		}
		files = append(files, f)
	}
	return files, nil
}

func lastGood(files []dailyFile) dailyFile {
	good := dailyFile{}
	for _, f := range files {
		if f.publishers >= good.publishers {
			good = f
		}
	}
	return good
}
