// Package store is the master's storage: versioned items in two tables, behind
// one small interface that DynamoDB and SQLite both implement.
//
// Every write is conditional on what its author read. Callers read, decide,
// and Apply their writes, inside Retry: a conflict means decide again.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Store is a back end. No method sees an item that has expired.
type Store interface {
	// Get returns an item for each key, in order, in one round trip. Each is
	// strongly consistent, but together they are not a snapshot.
	Get(ctx context.Context, keys ...Key) ([]Item, error)
	// Range returns items of one partition in order of their sort keys. Each
	// is strongly consistent, but together they are not a snapshot.
	Range(ctx context.Context, q Query) ([]Item, error)
	// Commit makes all the writes or none. ErrConflict means none; after any
	// other error it may be either. Callers use Apply, which finds out.
	Commit(ctx context.Context, writes ...Write) error
	// Add adds to a counter, sets its expiry and returns the sum. It must never
	// be retried: after an error it may or may not have counted.
	Add(ctx context.Context, key Key, delta, expires int64) (int64, error)
}

// Format is the newest version of items that this binary knows. It never overwrites a newer one.
const Format = 2

// The limits of a commit. They are DynamoDB's, and every back end keeps them.
const (
	MaxWrites      = 100
	MaxItemBytes   = 380 << 10
	MaxCommitBytes = 3800 << 10
)

// ExpiryMargin is added to the expiry of an item that upkeep should delete,
// so that the store drops the item only if upkeep has not.
const ExpiryMargin = 24 * time.Hour

var (
	// ErrConflict means that an item is no longer as it was read.
	ErrConflict = errors.New("store: an item changed since it was read")
	// ErrBusy is an ErrConflict in which the commit was rejected, as by throttling,
	// before its conditions were checked.
	ErrBusy = fmt.Errorf("%w, or is busy", ErrConflict)
	// ErrNewerFormat means that a newer binary wrote an item.
	ErrNewerFormat = errors.New("the item was written by a newer version of the master: upgrade this one")
)

// Key addresses an item.
type Key struct {
	Kind  Kind
	Shard string // splits a kind over partitions; usually empty
	Sort  string // never empty
}

// Partition returns the partition key. It begins with the kind's name, which
// is what lets an IAM role be limited to some kinds.
func (k Key) Partition() string {
	if k.Shard == "" {
		return k.Kind.Name
	}
	return k.Kind.Name + "#" + k.Shard
}

var sortSequence atomic.Uint32

// SortByTime returns a new sort key that follows those made earlier.
func SortByTime(now time.Time) string {
	return fmt.Sprintf("%019d-%08x%s", now.UnixNano(), sortSequence.Add(1), rand.Text()[:8])
}

// Version is a random id of one write of an item. An absent item has none.
type Version string

// Item is a stored value or counter, or the absence of one.
type Item struct {
	Key
	Version Version
	Format  int
	Expires int64 // Unix seconds; 0 is never
	Data    []byte
	Count   int64 // of a counter, which has no version and no data
	// Damaged is the version of a damaged item that a reader took as absent. A write replaces that item.
	Damaged Version
}

// Exists reports whether there is a value at the item's key.
func (it Item) Exists() bool { return it.Version != "" }

// Expired reports whether the item's time is up.
func (it Item) Expired(now time.Time) bool { return it.Expires != 0 && it.Expires <= now.Unix() }

// Query selects part of a partition.
type Query struct {
	Kind    Kind
	Shard   string
	Prefix  string // of the sort key
	After   string // a sort key to start beyond, in the query's direction
	Reverse bool
	Limit   int // 0 is no limit
}

// Bounds returns the inclusive bounds of the query's sort keys. A key equal to
// After is within them, and must be skipped.
func (q Query) Bounds() (low, high string) {
	low, high = q.Prefix, q.Prefix+"\U0010ffff"
	switch {
	case q.After == "":
	case q.Reverse:
		high = min(high, q.After)
	default:
		low = max(low, q.After)
	}
	return low, high
}

// Key returns the key of the query's partition with the given sort key.
func (q Query) Key(sort string) Key { return Key{Kind: q.Kind, Shard: q.Shard, Sort: sort} }

// Op is what a Write does.
type Op uint8

// The operations of a commit.
const (
	OpCheck Op = iota
	OpPut
	OpDelete
)

// Write is one part of a commit. It holds only if the item's version is Read,
// or for a put, already the new one: repeating a put is harmless.
type Write struct {
	Item // for a put, the new item; otherwise only its key
	Op   Op
	Read Version
	err  error // why the write can't be made, for Validate to report
}

// Check returns a write that changes nothing, but requires the item to be as it was read.
func (it Item) Check() Write {
	return Write{Item: Item{Key: it.Key}, Op: OpCheck, Read: cmp.Or(it.Version, it.Damaged)}
}

// Delete returns a write that removes the item.
func (it Item) Delete() Write { return it.change(OpDelete) }

// Replace returns a write that puts data in the item's place.
func (it Item) Replace(data []byte, expires int64) Write {
	w := it.change(OpPut)
	w.Version, w.Format, w.Expires, w.Data = Version(rand.Text()[:20]), it.Kind.format(), expires, data
	return w
}

func (it Item) change(op Op) Write {
	w := Write{Item: Item{Key: it.Key}, Op: op, Read: cmp.Or(it.Version, it.Damaged)}
	if it.Format > Format {
		w.err = ErrNewerFormat
	}
	return w
}

// Holds reports whether w may be made over an item of the given version.
func (w Write) Holds(current Version) bool {
	return current == w.Read || w.Op == OpPut && current == w.Version
}

// Validate refuses a commit that no back end may make.
func Validate(writes []Write) error {
	if len(writes) > MaxWrites {
		return fmt.Errorf("store: a commit has %d writes, and may have %d", len(writes), MaxWrites)
	}
	seen, size := make(map[Key]bool, len(writes)), 0
	for _, w := range writes {
		size += len(w.Data)
		switch {
		case w.err != nil:
			return fmt.Errorf("store: writing a %s item: %w", w.Kind.Name, w.err)
		case w.Sort == "":
			return fmt.Errorf("store: a %s item has no sort key", w.Kind.Name)
		case seen[w.Key]:
			return fmt.Errorf("store: a commit names a %s item twice", w.Kind.Name)
		case len(w.Data) > MaxItemBytes || size > MaxCommitBytes:
			return fmt.Errorf("store: a %s item of %d bytes is too large for its commit", w.Kind.Name, len(w.Data))
		}
		seen[w.Key] = true
	}
	return nil
}
