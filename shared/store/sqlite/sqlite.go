// Package sqlite is the store in one SQLite file, which several processes may share.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/store"
)

// Store implements store.Store.
type Store struct {
	now            func() time.Time
	getConn        *connection
	rangeConn      *connection // so that a long range holds up no get
	syncedConn     *connection // for commits that touch the registry: synced to disk
	unsyncedConn   *connection // for all other writes
	checkpointConn *connection
	gets           *queue[[]store.Item]
	changes        *queue[change]
	close          func() error
	lastReading    atomic.Pointer[reading]

	changed     int // since the last checkpoint began; only serveChanges touches it
	checkpoints errgroup.Group
}

// change is something to do in a write transaction.
type change struct {
	durable bool
	do      func(*connection) error
}

// Open opens the database at path, creating it if need be.
func Open(ctx context.Context, path string, now func() time.Time) (*Store, error) {
	if err := create(ctx, path); err != nil {
		return nil, fmt.Errorf("making the database %s: %w", path, err)
	}
	return OpenExisting(ctx, path, now)
}

// OpenExisting opens the database at path. If there is none, the error is os.ErrNotExist.
func OpenExisting(ctx context.Context, path string, now func() time.Time) (*Store, error) {
	s := &Store{now: now}
	s.gets, s.changes = newQueue(s.serveGets), newQueue(s.serveChanges)
	var opened []*connection
	s.close = sync.OnceValue(func() (err error) {
		s.gets.close()
		s.changes.close()
		_ = s.checkpoints.Wait()
		for _, c := range opened {
			err = errors.Join(err, c.Close())
		}
		return err
	})
	err := checkExists(path)
	open := func(pragma string) (c *connection) {
		if err == nil {
			c, err = connect(ctx, path, pragma)
			if err == nil {
				opened = append(opened, c)
			}
		}
		return c
	}
	s.syncedConn = open("synchronous(FULL)")
	s.unsyncedConn, s.checkpointConn = open("synchronous(NORMAL)"), open("synchronous(NORMAL)")
	s.getConn, s.rangeConn = open("query_only(ON)"), open("query_only(ON)")
	s.checkpoints.SetLimit(1)
	if err == nil {
		// Only an import fills this: the cache is emptied whenever another connection writes.
		_, err = s.syncedConn.ExecContext(ctx, `PRAGMA cache_size = -16384`)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database %s: %w", path, err), s.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.close() }

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) error {
	if err := store.Validate(writes); err != nil {
		return err
	}
	durable := slices.ContainsFunc(writes, func(w store.Write) bool {
		return w.Kind.Table == store.Registry && w.Op != store.OpCheck
	})
	var holds bool
	err := s.changes.do(ctx, change{durable: durable, do: func(c *connection) (err error) {
		holds, err = s.tryUnchecked(c, writes)
		if holds || err != nil {
			return err
		}
		// Every condition first, so that a conflict leaves nothing to undo in the batch.
		holds, err = s.check(c, writes)
		if !holds {
			return err
		}
		return write(c, writes)
	}})
	if err == nil && !holds {
		return store.ErrConflict
	}
	return err
}

// tryUnchecked makes the commonest commits with one statement for each write: a single put, and puts of new items.
// If it reports false, nothing was written, and the caller checks the conditions in full.
func (s *Store) tryUnchecked(c *connection, writes []store.Write) (made bool, err error) {
	if len(writes) == 1 && writes[0].Op == store.OpPut && writes[0].Read != "" {
		w := writes[0]
		return changedRow(c.tables[w.Kind.Table].update.Exec(append(row(w), string(w.Read), s.now().Unix())...))
	}
	if slices.ContainsFunc(writes, func(w store.Write) bool { return w.Op != store.OpPut || w.Read != "" }) {
		return false, nil
	}
	for i, w := range writes {
		inserted, err := changedRow(c.tables[w.Kind.Table].insert.Exec(row(w)...))
		if err != nil {
			return false, err
		}
		if !inserted {
			return false, undoInserts(c, writes[:i])
		}
	}
	return true, nil
}

func undoInserts(c *connection, inserted []store.Write) error {
	for _, w := range inserted {
		if _, err := c.tables[w.Kind.Table].remove.Exec(w.Partition(), w.Sort); err != nil {
			return err
		}
	}
	return nil
}

func changedRow(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows == 1, err
}

func row(w store.Write) []any {
	return []any{w.Partition(), w.Sort, string(w.Version), int64(w.Format), w.Expires, w.Data}
}

func (s *Store) check(c *connection, writes []store.Write) (holds bool, _ error) {
	for _, w := range writes {
		var current string
		err := c.tables[w.Kind.Table].version.QueryRow(w.Partition(), s.now().Unix(), w.Sort).Scan(&current)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return false, err
		}
		if !w.Holds(store.Version(current)) {
			return false, nil
		}
	}
	return true, nil
}

func write(c *connection, writes []store.Write) (err error) {
	for _, w := range writes {
		switch st := c.tables[w.Kind.Table]; w.Op {
		case store.OpPut:
			_, err = st.put.Exec(row(w)...)
		case store.OpDelete:
			_, err = st.remove.Exec(w.Partition(), w.Sort)
		case store.OpCheck:
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, key store.Key, delta, expires int64) (sum int64, err error) {
	err = s.changes.do(ctx, change{do: func(c *connection) error {
		return c.tables[key.Kind.Table].add.QueryRow(key.Partition(), key.Sort, expires, delta, s.now().Unix()).Scan(&sum)
	}})
	if err != nil {
		return 0, err
	}
	if key == listCounter {
		time.Sleep(readingLasts)
	}
	return sum, nil
}

// Sweep removes a table's expired items, as DynamoDB does by itself.
func (s *Store) Sweep(ctx context.Context, table store.Table) error {
	return s.changes.do(ctx, change{do: func(c *connection) error {
		_, err := c.tables[table].sweep.Exec(s.now().Unix())
		return err
	}})
}

// serveChanges makes a batch in one transaction, which is synced if any of it must be.
func (s *Store) serveChanges(batch []*job[change]) error {
	c := s.unsyncedConn
	if slices.ContainsFunc(batch, func(j *job[change]) bool { return j.work.durable }) {
		c = s.syncedConn
	}
	defer s.checkpoint(len(batch))
	return c.transact(c.beginWrite, func() error {
		for _, j := range batch {
			if err := j.work.do(c); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkpoint now and then copies the log into the database, in the background.
// SQLite's own checkpoint, which holds up every writer, then has little to sync.
func (s *Store) checkpoint(changes int) {
	const every = 500
	s.changed += changes
	if s.changed < every {
		return
	}
	started := s.checkpoints.TryGo(func() error {
		_, _ = s.checkpointConn.Exec(`PRAGMA wal_checkpoint(PASSIVE)`) // SQLite's own checkpoint covers a failure
		return nil
	})
	if started {
		s.changed = 0
	}
}
