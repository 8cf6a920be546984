// Package index finds records by name or state on a large master, without reading them all.
//
// Upkeep stores one small entry for each term of each record (build.go). No decision writes an entry, so the
// stored ones fall behind. But every decision has an audit entry that names its records, whichever release made
// it. So a reader takes the records that the newest audit entries name from the registry, and the rest from the
// stored entries (view.go). Where that isn't enough, as after an import, it reads every record instead. A small
// master stores no entries, and always does that.
package index

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/store"
)

// Index is the index of one kind of record.
type Index[T any] struct {
	Store store.Store
	Now   func() time.Time
	Kind  store.Kind // of the records, whose sort keys are their ids
	// Terms returns what a record is found by. A term is printable ASCII with no two spaces together.
	// Entries stored by one release are read by the next, so a term that changes its meaning needs a new Version.
	Terms   func(T) []string
	Version int
	// IsID reports whether a word of an audit entry is the id of such a record.
	IsID func(string) bool
	// Erasures are the audit trail's actions that remove personal data. The next Refresh removes its entries too.
	Erasures []string
}

// Entry is a term and the id of a record that has it. Entries sort by term, and then by id.
type Entry string

// separator sorts before anything with which a longer term can go on.
const separator = "  "

// Whole returns the prefix of the entries that have exactly the given term.
func Whole(term string) string { return term + separator }

// ID returns the id of the entry's record.
func (e Entry) ID() string { return string(e[strings.LastIndexByte(string(e), ' ')+1:]) }

func (ix Index[T]) entriesOf(record store.Record[T]) (entries []Entry) {
	for _, term := range ix.Terms(record.Value) {
		entries = append(entries, Entry(Whole(term)+record.Sort))
	}
	return entries
}

func entriesOfKind(kind store.Kind) store.Query {
	return store.Query{Kind: store.Index, Shard: kind.Name}
}

// head says that the stored entries are complete. Without it they are not used.
type head struct {
	Version int       `json:"version"`
	Built   time.Time `json:"built"`
	// Newest is the sort key of the newest audit entry at that time. A registry that lacks it has been rolled back.
	Newest string `json:"newest"`
}

func (ix Index[T]) loadHead(ctx context.Context) (store.Record[head], error) {
	return store.Load[head](ctx, ix.Store, store.Index.Key(ix.Kind.Name))
}

const (
	// margin is how long before its commit an audit entry may be dated, by a slow writer or a wrong clock.
	margin = 15 * time.Minute
	// maxDecisions is the most audit entries that a reader goes through.
	maxDecisions = 500
)

// changes are what the audit trail says has happened since the entries were built.
type changes struct {
	known     bool // if not, any record may have changed
	erased    bool // one of the decisions is among the index's Erasures
	decisions int
	ids       map[string]bool
}

// changesSince returns the changes that the entries under a head may lack.
func (ix Index[T]) changesSince(ctx context.Context, h store.Record[head]) (changes, error) {
	// After the clock is set back, new audit entries sort before the head's time.
	if !h.Exists() || h.Value.Version != ix.Version || h.Value.Built.Sub(ix.Now()) > time.Minute {
		return changes{}, nil
	}
	if h.Value.Newest != "" {
		newest, err := ix.Store.Get(ctx, store.Audit.Key(h.Value.Newest))
		if err != nil || !newest[0].Exists() {
			return changes{}, err
		}
	}
	return ix.changesAround(ctx, h.Value.Built)
}

// changesAround returns the changes that may have been committed from a given time on.
func (ix Index[T]) changesAround(ctx context.Context, at time.Time) (changes, error) {
	after := store.SortByTime(at.Add(-margin))
	items, err := ix.Store.Range(ctx, store.Query{Kind: store.Audit, After: after, Limit: maxDecisions + 1})
	if err != nil || len(items) > maxDecisions {
		return changes{}, err
	}
	found := changes{known: true, decisions: len(items), ids: map[string]bool{}}
	for _, it := range items {
		record, err := store.Decode[audit.Entry](it)
		if err != nil || record.Value.Action == ImportAction {
			return changes{}, nil //nolint:nilerr // an unreadable entry may have named any record
		}
		found.erased = found.erased || slices.Contains(ix.Erasures, record.Value.Action)
		// The detail of an approval is what names its publisher.
		words := strings.FieldsFunc(record.Value.Detail, func(r rune) bool { return strings.ContainsRune(" ,;'", r) })
		for _, word := range slices.Insert(words, 0, record.Value.Subject) {
			if ix.IsID(word) {
				found.ids[word] = true
			}
		}
	}
	return found, nil
}

// ImportAction is the audit action of an import, which may change any record and names none.
const ImportAction = "import"
