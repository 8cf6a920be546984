package netlist

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	chunkPrefix = "chunk/"
	chunkBytes  = 256 << 10
	// sweepDelay is how long a new blob is kept although no item names it yet. It is longer than any run.
	sweepDelay = 15 * time.Minute
)

// errGone means that a blob was swept after the item that named it was read.
// As a conflict, it has store.Retry read that item again.
var errGone = fmt.Errorf("%w: the chunks that it names are gone", store.ErrConflict)

// blob names a list of entries that is stored in chunks. The chunks are written
// first and never changed, so a reader that finds the name finds all of them.
// If the blob has been deleted meanwhile, the digest doesn't match.
type blob struct {
	ID     string `json:"id"` // sorts by time
	Digest string `json:"digest"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data))[:32] }

// save stores entries, unless one of the known blobs holds just those.
func (n *Netlist) save(ctx context.Context, kind store.Kind, entries []entry, known ...blob) (blob, error) {
	data := pack(entries)
	b := blob{ID: store.SortByTime(n.now()), Digest: digest(data)}
	for _, old := range known {
		if old.Digest != b.Digest {
			continue
		}
		if _, err := n.load(ctx, kind, old); !errors.Is(err, errGone) {
			return old, err
		}
	}
	// One by one: a transaction would cost double, and may hold less than a blob.
	for i, chunk := range slices.Collect(slices.Chunk(data, chunkBytes)) {
		item := store.Item{Key: kind.Key(fmt.Sprintf("%s%s/%04d", chunkPrefix, b.ID, i))}
		if err := store.Apply(ctx, n.store, item.Replace(chunk, 0)); err != nil {
			return blob{}, err
		}
	}
	return b, nil
}

func (n *Netlist) load(ctx context.Context, kind store.Kind, b blob) ([]entry, error) {
	chunks, err := n.store.Range(ctx, store.Query{Kind: kind, Prefix: chunkPrefix + b.ID + "/"})
	if err != nil {
		return nil, err
	}
	var data []byte
	for _, chunk := range chunks {
		data = append(data, chunk.Data...)
	}
	if digest(data) != b.Digest {
		return nil, errGone
	}
	return unpack(data)
}

// sweep deletes a kind's chunks. It keeps the blobs in used, which were read after asOf,
// and the recent ones, which a run in progress may be about to name.
func (n *Netlist) sweep(ctx context.Context, kind store.Kind, asOf time.Time, used ...blob) error {
	young := store.SortByTime(asOf.Add(-sweepDelay))
	for chunk, err := range store.Each(ctx, n.store, store.Query{Kind: kind, Prefix: chunkPrefix}) {
		if err != nil {
			return err
		}
		id, _, _ := strings.Cut(strings.TrimPrefix(chunk.Sort, chunkPrefix), "/")
		if id > young || slices.ContainsFunc(used, func(b blob) bool { return b.ID == id }) {
			continue
		}
		if err := store.ApplyUnlessChanged(ctx, n.store, chunk.Delete()); err != nil {
			return err
		}
	}
	return nil
}

// pack writes each entry as three varints: its distance from the one before,
// its length and its system. That halves the table. A distance backwards wraps around.
func pack(entries []entry) []byte {
	var data []byte
	var previous protocol.IPv4
	for _, e := range entries {
		data = binary.AppendUvarint(data, uint64(e.First-previous))
		data = binary.AppendUvarint(data, uint64(e.Last-e.First))
		data = binary.AppendUvarint(data, uint64(e.system))
		previous = e.Last
	}
	return data
}

func unpack(data []byte) ([]entry, error) {
	var entries []entry
	var previous protocol.IPv4
	for len(data) > 0 {
		var fields [3]uint64
		for i := range fields {
			var size int
			fields[i], size = binary.Uvarint(data)
			if size <= 0 {
				return nil, errors.New("a stored part of the netlist ends in the middle of an entry")
			}
			data = data[size:]
		}
		first := previous + protocol.IPv4(fields[0])
		previous = first + protocol.IPv4(fields[1])
		entries = append(entries, entry{protocol.Range{First: first, Last: previous}, ASN(fields[2])})
	}
	return entries, nil
}
