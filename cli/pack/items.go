package pack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// item is one line of the registry's file: an item as it is stored.
type item struct {
	Kind    string `json:"kind"`
	Key     string `json:"key"`
	Format  int    `json:"format"`
	Expires int64  `json:"expires,omitempty"`
	Data    []byte `json:"data"`
}

// readLast are the kinds that others point to. The master may be running, so as in an export, they are read last.
var readLast = []store.Kind{store.Application, store.Publisher, store.KeyOwner, store.Contact}

// writeItems writes the Registry table, and counts its undamaged publishers. Live, which has the addresses, is left out.
func writeItems(ctx context.Context, w io.Writer, db store.Store) (publishers int, err error) {
	encoder := json.NewEncoder(w)
	first := slices.DeleteFunc(store.Registry.Kinds(), func(k store.Kind) bool { return slices.Contains(readLast, k) })
	for _, kind := range slices.Concat(first, readLast) {
		for it, err := range store.Each(ctx, db, store.Query{Kind: kind}) {
			if err != nil {
				return 0, fmt.Errorf("reading the registry: %w", err)
			}
			if kind == store.Publisher {
				if _, err := store.Decode[registry.Publisher](it); err == nil {
					publishers++
				}
			}
			if err := encoder.Encode(item{kind.Name, it.Sort, it.Format, it.Expires, it.Data}); err != nil {
				return 0, err
			}
		}
	}
	return publishers, nil
}

// Export returns the pack's registry as an export, so that restoring it follows an import's checks and rules.
func (r *Reader) Export(ctx context.Context) (*backup.Contents, error) {
	dir, err := os.MkdirTemp("", "opence-restore-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	packedAt := time.Unix(r.Time, 0)
	db, err := sqlite.Open(ctx, filepath.Join(dir, "master.db"), func() time.Time { return packedAt })
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if err := r.copyItems(ctx, db); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if _, err := backup.Full(ctx, &text, db, r.Master, packedAt); err != nil {
		return nil, err
	}
	return backup.Read(bytes.NewReader(text.Bytes()))
}

// copyItems puts the pack's items in an empty store.
func (r *Reader) copyItems(ctx context.Context, db store.Store) error {
	lines, err := r.archive.Open(registryFile)
	if err != nil {
		return err
	}
	defer lines.Close()
	kinds := map[string]store.Kind{}
	for _, kind := range store.Registry.Kinds() {
		kinds[kind.Name] = kind
	}
	var batch []store.Write
	size := 0
	for decoder := json.NewDecoder(lines); ; {
		var it item
		err := decoder.Decode(&it)
		if errors.Is(err, io.EOF) {
			return db.Commit(ctx, batch...)
		}
		if err != nil {
			return fmt.Errorf("the file is damaged in %s: %w", registryFile, err)
		}
		kind, known := kinds[it.Kind]
		if !known || it.Format > store.Format {
			return fmt.Errorf("a %s item: %w", protocol.Sanitize(it.Kind, 32), store.ErrNewerFormat)
		}
		if len(batch) == store.MaxWrites || size+len(it.Data) > store.MaxCommitBytes {
			if err := db.Commit(ctx, batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		put := store.Item{Key: kind.Key(it.Key)}.Replace(it.Data, it.Expires)
		put.Format = it.Format
		batch, size = append(batch, put), size+len(it.Data)
	}
}
