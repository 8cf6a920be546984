package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

// Summary says what an export holds.
type Summary struct {
	Publishers, Applications int
	Damaged                  []*store.Damage // the items that were left out

	master protocol.KeyID
	full   bool
}

// Public writes only the publishers, their keys, and each master's word on them, without its reason.
func Public(ctx context.Context, w io.Writer, s store.Store, self protocol.KeyID, now time.Time) (Summary, error) {
	return export(ctx, w, s, Summary{master: self}, now)
}

// Full writes the whole registry, a page of items at a time. It is no snapshot, so it reads
// what points to publishers, such as peers' cursors and approved applications, before them.
func Full(ctx context.Context, w io.Writer, s store.Store, self protocol.KeyID, now time.Time) (Summary, error) {
	return export(ctx, w, s, Summary{master: self, full: true}, now)
}

// writer writes an export, with an entry on each line. Flush reports any failure of out.
type writer struct {
	Summary
	store     store.Store
	out       *bufio.Writer
	line      bytes.Buffer
	separator string // before the next entry

	firstHolders map[protocol.KeyID]protocol.PublisherID
}

func export(ctx context.Context, out io.Writer, s store.Store, summary Summary, now time.Time) (Summary, error) {
	w := &writer{Summary: summary, store: s, out: bufio.NewWriterSize(out, 64<<10)}
	w.firstHolders = map[protocol.KeyID]protocol.PublisherID{}
	fmt.Fprintf(w.out, "{\n\"format\": %q,\n\"master\": %q,\n\"time\": %d,\n", Format, w.master, now.Unix())
	if w.full {
		if err := w.private(ctx); err != nil {
			return w.Summary, err
		}
	}
	if err := w.array(ctx, "publishers", store.Publisher, w.publishers); err != nil {
		return w.Summary, err
	}
	fmt.Fprint(w.out, "\n}\n")
	return w.Summary, w.out.Flush()
}

// private writes the fields that only a full export has.
func (w *writer) private(ctx context.Context) error {
	before := "\"registry\": {\n"
	for _, kind := range exportOrder() {
		fmt.Fprint(w.out, before)
		before = ",\n"
		if err := w.array(ctx, kind.Name, kind, w.items); err != nil {
			return err
		}
	}
	fmt.Fprint(w.out, "\n},\n")
	err := w.array(ctx, "applications", store.Application, w.applications)
	fmt.Fprint(w.out, ",\n")
	return err
}

// array writes a field, whose entries write makes from each page of a kind's items.
func (w *writer) array(
	ctx context.Context, name string, kind store.Kind, write func(context.Context, []store.Item) error,
) error {
	const pageSize = 400
	fmt.Fprintf(w.out, "%q: [", name)
	w.separator = "\n"
	for q := (store.Query{Kind: kind, Limit: pageSize}); ; {
		page, err := w.store.Range(ctx, q)
		if err == nil {
			err = write(ctx, page)
		}
		if err != nil || len(page) < pageSize {
			fmt.Fprint(w.out, "]")
			return err
		}
		q.After = page[pageSize-1].Sort
	}
}

func writeEntry[T Item | Application | Publisher](w *writer, entry T) error {
	w.line.Reset()
	w.line.WriteString(w.separator)
	w.separator = ",\n"
	encoder := json.NewEncoder(&w.line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(entry); err != nil {
		return err
	}
	_, err := w.out.Write(bytes.TrimSuffix(w.line.Bytes(), []byte("\n")))
	return err
}

// skipDamage notes the error of a damaged item, and returns any other.
func (w *writer) skipDamage(err error) error {
	if damage, damaged := errors.AsType[*store.Damage](err); damaged {
		w.Damaged = append(w.Damaged, damage)
		return nil
	}
	return err
}

// values returns the values of the items that exist and are not damaged, by their sort keys.
func values[T any](w *writer, items []store.Item) (map[string]T, error) {
	found := make(map[string]T, len(items))
	for _, it := range items {
		if it.Format > store.Format { // its new fields would be lost
			return nil, fmt.Errorf("reading %s %s: %w", it.Kind.Name, it.Sort, store.ErrNewerFormat)
		}
		record, err := store.Decode[T](it)
		if err == nil && it.Exists() {
			found[it.Sort] = record.Value
		}
		if err := w.skipDamage(err); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func getValues[T any](ctx context.Context, w *writer, keys []store.Key) (map[string]T, error) {
	if len(keys) == 0 {
		return map[string]T{}, nil
	}
	items, err := w.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	return values[T](w, items)
}

func (w *writer) items(_ context.Context, page []store.Item) error {
	faults := make([]error, len(page))
	store.InParallel(len(page), func(i int) { faults[i] = checkReadable(page[i]) })
	for i, it := range page {
		err := faults[i]
		if err == nil {
			err = writeEntry(w, itemOf(it))
		}
		if err := w.skipDamage(err); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) applications(_ context.Context, page []store.Item) error {
	found, err := values[applications.Application](w, page)
	for _, id := range slices.Sorted(maps.Keys(found)) {
		err = cmp.Or(err, writeEntry(w, applicationOf(found[id])))
	}
	w.Applications += len(found)
	return err
}

func (w *writer) publishers(ctx context.Context, page []store.Item) error {
	found, err := values[registry.Publisher](w, page)
	if err != nil {
		return err
	}
	var contactKeys []store.Key
	ownerKeys := map[store.Key]bool{} // a key that changed hands is two publishers'
	for _, p := range found {
		if w.full {
			contactKeys = append(contactKeys, registry.ContactKey(p.ID))
		}
		for _, k := range p.Keys {
			ownerKeys[registry.OwnerKey(k.PublicKey.ID())] = true
		}
	}
	contacts, contactsErr := getValues[registry.Contact](ctx, w, contactKeys)
	owners, ownersErr := getValues[registry.Owner](ctx, w, slices.Collect(maps.Keys(ownerKeys)))
	if err := errors.Join(contactsErr, ownersErr); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(found)) {
		p := found[id]
		if !w.full {
			p = withoutNotes(p)
		}
		holds := func(key protocol.PublicKey) bool { return w.holds(p.ID, key.ID(), owners) }
		if err := writeEntry(w, publisherOf(p, contacts[id], holds)); err != nil {
			return err
		}
		w.Publishers++
	}
	return nil
}

// holds reports whether a key is still a publisher's. If the item that says so is lost, the first to have it does.
func (w *writer) holds(p protocol.PublisherID, key protocol.KeyID, owners map[string]registry.Owner) bool {
	if owner, found := owners[string(key)]; found {
		return owner.Publisher == p
	}
	w.firstHolders[key] = cmp.Or(w.firstHolders[key], p)
	return w.firstHolders[key] == p
}
