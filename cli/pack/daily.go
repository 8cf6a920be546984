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
	"github.com/opence-serverless/master/shared/safefile"
	"github.com/opence-serverless/master/shared/store"
)

// CheckEvery is how often Daily.Run should be called.
const CheckEvery = time.Hour

// Daily keeps a pack for each day, by UTC, in a folder. It touches no file there that isn't this master's backup.
type Daily struct {
	Folder   string
	Days     int
	KeepOld  bool // delete none, as while the clock is in doubt
	Master   protocol.KeyID
	Store    store.Store
	Contents func(context.Context) (Contents, error)
	Now      func() time.Time
}

// dailyFile is one backup in the folder.
type dailyFile struct {
	path     string
	day      time.Time
	Manifest // zero if the file can't be read
}

// lacks reports whether f is missing something that other has. A registry never loses a publisher.
func (f dailyFile) lacks(other dailyFile) bool {
	return f.Format == "" || other.Format != "" && (f.Publishers < other.Publishers || f.Damaged > other.Damaged)
}

// Run makes today's backup unless there is a good one, and deletes those whose time is up.
//
// The last good backup is never deleted, so that a database that was lost or damaged can't age it out.
func (d Daily) Run(ctx context.Context) error {
	now := d.Now().UTC()
	if err := os.MkdirAll(d.Folder, 0o700); err != nil {
		return err
	}
	files, err := d.list()
	if err != nil {
		return err
	}
	today := dailyFile{path: d.pathFor(now)}
	good := lastGood(files)
	isToday := func(f dailyFile) bool { return f.path == today.path && !f.lacks(good) }
	if !slices.ContainsFunc(files, isToday) {
		today.Manifest, err = d.save(ctx, today.path, now)
		switch {
		case err != nil:
			err = fmt.Errorf("writing %s: %w", today.path, err)
		case today.lacks(good):
			err = fmt.Errorf(`the database has %d publishers and %d damaged items, and %s has %d publishers: `+
				`run "opence-master restore" on that file, or to accept the loss, delete the older backups`,
				today.Publishers, today.Damaged, good.path, good.Publishers)
		default:
			good = today
		}
	}
	if d.KeepOld {
		return err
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
	return filepath.Join(d.Folder, "master-"+string(d.Master)+"-"+day.Format(time.DateOnly)+".zip")
}

func (d Daily) save(ctx context.Context, path string, now time.Time) (Manifest, error) {
	contents, err := d.Contents(ctx)
	if err != nil {
		return Manifest{}, err
	}
	return Save(ctx, path, contents, d.Store, now)
}

// list returns the backups, oldest first. It deletes what a crash has left half written.
func (d Daily) list() (files []dailyFile, err error) {
	entries, err := os.ReadDir(d.Folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		f := dailyFile{path: filepath.Join(d.Folder, entry.Name())}
		if unfinished, _ := filepath.Match(safefile.TempPattern, entry.Name()); unfinished {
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
			f.Manifest = r.Manifest
			r.Close()
		}
		files = append(files, f)
	}
	return files, nil
}

// lastGood returns the newest backup that lacks nothing of an earlier one.
func lastGood(files []dailyFile) dailyFile {
	good := dailyFile{}
	for _, f := range files {
		if !f.lacks(good) {
			good = f
		}
	}
	return good
}
