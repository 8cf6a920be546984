package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/opence-serverless/master/shared/store"
)

// create makes the database if there is none. It is built in a temporary file and
// then linked to path, because two processes that turn on WAL at once lock each other out.
func create(ctx context.Context, path string) error {
	// The log is looked for first, because a process that is making the database now makes its log later.
	_, logErr := os.Stat(path + "-wal")
	switch info, err := os.Stat(path); {
	case err == nil && info.Size() == 0 && info.Mode().IsRegular(): // as mktemp or touch leaves it
		return errors.Join(os.Chmod(path, 0o600), initialise(ctx, path))
	case !errors.Is(err, os.ErrNotExist):
		return err
	case logErr == nil: // SQLite would apply the old database's last changes to the new one
		return fmt.Errorf("%[1]s-wal is left from a database that is gone: "+
			"move it and %[1]s-shm to another folder, and run this again", path)
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".new-*.db") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(temp.Close(), initialise(ctx, temp.Name())); err != nil {
		return err
	}
	if err := os.Link(temp.Name(), path); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// checkExists takes an empty file for no database, as create does.
func checkExists(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Size() == 0 {
		return os.ErrNotExist
	}
	return err
}

func initialise(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", dataSource(path, "journal_mode(WAL)"))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "BEGIN IMMEDIATE;"+inTable(schema, store.Registry)+inTable(schema, store.Live)+"COMMIT")
	return errors.Join(err, db.Close())
}

const schema = `CREATE TABLE IF NOT EXISTS $table (
	pk TEXT NOT NULL, sk TEXT NOT NULL, version TEXT NOT NULL, format INTEGER NOT NULL,
	expires INTEGER NOT NULL, data BLOB, count INTEGER NOT NULL, PRIMARY KEY (pk, sk)) WITHOUT ROWID;`

func inTable(text string, table store.Table) string {
	return strings.ReplaceAll(text, "$table", string(table))
}

func dataSource(path, pragma string) string {
	// secure_delete, so that deleted personal data leaves the file. A small
	// cache, because each commit clears the other connections' caches anyway.
	options := url.Values{"mode": {"rw"}, "_pragma": {
		"busy_timeout(8000)", "secure_delete(ON)", "wal_autocheckpoint(4000)", "cache_size(-512)", pragma,
	}}
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + options.Encode()
}

// statements are prepared for one table.
type statements struct{ get, version, forward, backward, put, update, insert, remove, add, sweep *sql.Stmt }

// connection is one connection, with its statements. Its transactions are
// statements too, since a sql.Tx costs more than what is done in it.
type connection struct {
	*sql.DB
	beginRead, beginWrite, commit, rollback *sql.Stmt
	tables                                  map[store.Table]*statements
}

func connect(ctx context.Context, path, pragma string) (*connection, error) {
	db, err := sql.Open("sqlite", dataSource(path, pragma))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	prepare := func(text string) (prepared *sql.Stmt) {
		if err == nil {
			prepared, err = db.PrepareContext(ctx, text)
		}
		return prepared
	}
	const (
		present = `$table WHERE pk = ?1 AND (expires = 0 OR expires > ?2) `
		items   = `SELECT sk, version, format, expires, data, count FROM `
		between = items + present + `AND sk BETWEEN ?3 AND ?4 AND sk != ?5 `
	)
	c := &connection{
		DB: db, tables: map[store.Table]*statements{},
		beginRead: prepare(`BEGIN`), beginWrite: prepare(`BEGIN IMMEDIATE`),
		commit: prepare(`COMMIT`), rollback: prepare(`ROLLBACK`),
	}
	for _, table := range []store.Table{store.Registry, store.Live} {
		on := func(text string) *sql.Stmt { return prepare(inTable(text, table)) }
		c.tables[table] = &statements{
			get:      on(items + `json_each(?3) CROSS JOIN ` + present + `AND sk = value`),
			version:  on(`SELECT version FROM ` + present + `AND sk = ?3`),
			forward:  on(between + `ORDER BY sk LIMIT ?6`),
			backward: on(between + `ORDER BY sk DESC LIMIT ?6`),
			put:      on(`INSERT OR REPLACE INTO $table VALUES (?, ?, ?, ?, ?, ?, 0)`),
			update: on(`UPDATE $table SET version = ?3, format = ?4, expires = ?5, data = ?6
				WHERE pk = ?1 AND sk = ?2 AND version = ?7 AND (expires = 0 OR expires > ?8)`),
			insert: on(`INSERT OR IGNORE INTO $table VALUES (?, ?, ?, ?, ?, ?, 0)`),
			remove: on(`DELETE FROM $table WHERE pk = ? AND sk = ?`),
			sweep:  on(`DELETE FROM $table WHERE expires BETWEEN 1 AND ?`),
			add: on(`INSERT INTO $table VALUES (?1, ?2, '', 0, ?3, NULL, ?4) ON CONFLICT DO UPDATE
				SET count = ?4 + iif(expires BETWEEN 1 AND ?5, 0, count), expires = ?3 RETURNING count`),
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("it is not a database of this master's: %w", err), db.Close())
	}
	return c, nil
}

// transact runs work after begin, and commits it unless it fails.
func (c *connection) transact(begin *sql.Stmt, work func() error) error {
	_, err := begin.Exec()
	if err != nil {
		return withFault(err)
	}
	err = work()
	if err == nil {
		_, err = c.commit.Exec()
	}
	if err != nil {
		_, _ = c.rollback.Exec() // some failures have rolled back already
	}
	return withFault(err)
}

var faults = map[int]error{
	codes.SQLITE_FULL: store.ErrDiskFull, codes.SQLITE_BUSY: store.ErrLocked,
	codes.SQLITE_IOERR: store.ErrDiskError, codes.SQLITE_READONLY: store.ErrDiskError,
	codes.SQLITE_CORRUPT: store.ErrDiskError, codes.SQLITE_NOTADB: store.ErrDiskError,
}

// withFault adds to err the store's name for its cause, if there is one.
func withFault(err error) error {
	if fault := faults[primaryCode(err)]; fault != nil {
		return fmt.Errorf("%w: %w", fault, err)
	}
	return err
}

// IsCorrupt reports whether err says that the database's file is damaged, or is no database at all.
func IsCorrupt(err error) bool {
	code := primaryCode(err)
	return code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB
}

// primaryCode returns SQLite's code for err without its detail, or SQLITE_OK if err is not SQLite's.
func primaryCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}
