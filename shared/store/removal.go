package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"
)

// A removal is a marker which says that something was deleted or lifted, so that importing an older
// backup doesn't bring it back. Its key is a hash, and its value a time that rises with each removal.

// removalKey names the marker of an item, or of one part of it.
func removalKey(of Key, part string) Key {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%s", of.Partition(), of.Sort, part))
	return Removal.Key(fmt.Sprintf("%x", sum[:16]))
}

// MarkRemoved returns the write that marks an item as removed, or with a part's name, that part of it.
// Commit it with the removal itself.
func MarkRemoved(ctx context.Context, s Store, now time.Time, of Key, part string) (Write, error) {
	marker, err := LoadOrAbsent[int64](ctx, s, removalKey(of, part))
	marker.Value = max(now.Unix(), marker.Value+1)
	return marker.Put(), err
}

// Removals holds the times of markers, by their sort keys.
type Removals map[string]int64

// RemovalsSince returns the markers that a backup with the given ones doesn't know of.
// Since it compares marker with marker, a wrong clock can't mislead it.
func RemovalsSince(ctx context.Context, s Store, known Removals) (Removals, error) {
	later := Removals{}
	for it, err := range Each(ctx, s, Query{Kind: Removal}) {
		if err != nil {
			return nil, err
		}
		marker, err := Decode[int64](it)
		if err != nil || marker.Value > known[it.Sort] { // a damaged marker still says that something was removed
			later[it.Sort] = marker.Value
		}
	}
	return later, nil
}

// Add counts an item as removed, though the backup knows of its marker.
func (r Removals) Add(of Key) { r[removalKey(of, "").Sort] = 0 }

// At returns when an item, or one part of it, was removed, and whether it was.
func (r Removals) At(of Key, part string) (unix int64, removed bool) {
	if len(r) == 0 {
		return 0, false
	}
	unix, removed = r[removalKey(of, part).Sort]
	return unix, removed
}

// Has reports whether an item, or one part of it, was removed.
func (r Removals) Has(of Key, part string) bool {
	_, removed := r.At(of, part)
	return removed
}
