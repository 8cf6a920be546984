package backup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/opence-serverless/master/shared/store"
)

// entries is one sort of entry in a file, and how to import it.
type entries[T any] struct {
	what      string
	spans     []span
	entryAt   func(span) (T, error)
	items     func(T) []store.Key // those that importing an entry reads
	importOne func(*importRun, context.Context, T) (changed bool, err error)
	// independent says that no entry reads what another writes, whatever its sort. Their batches
	// may then run side by side, and a dry run need not remember their changes.
	independent bool
}

// batchResult is what the import of one batch did.
type batchResult struct {
	changed  int
	warnings []string
	err      error
}

// batchesAtOnce returns how many independent batches may run side by side. SQLite then makes their commits in
// one transaction. DynamoDB limits the writes to a kind, which is one partition, and one batch at a time reaches that.
func (run *importRun) batchesAtOnce() int {
	if run.Settings.OnDynamoDB() {
		return 1
	}
	return 32
}

// bytesAtOnce bounds the size in the file of the batches that run side by side. A larger batch runs alone.
const bytesAtOnce = 3 << 20

func bytesOf(batch []span) (sum int64) {
	for _, at := range batch {
		sum += int64(at.length)
	}
	return sum
}

// importAll holds only a few batches of entries at a time, and reads each batch's items in one round trip.
func (e entries[T]) importAll(ctx context.Context, run *importRun) error {
	if len(e.spans) == 0 {
		return nil
	}
	var running errgroup.Group
	running.SetLimit(1)
	if e.independent {
		running.SetLimit(run.batchesAtOnce())
	}
	batches := slices.Collect(slices.Chunk(e.spans, store.MaxWrites))
	results, advance := make([]batchResult, len(batches)), run.progressOf(e.what, len(e.spans))
	var failed atomic.Bool
	room := semaphore.NewWeighted(bytesAtOnce)
	for i, batch := range batches {
		size := min(bytesOf(batch), bytesAtOnce)
		_ = room.Acquire(context.Background(), size) // which can't fail. The batches end soon once ctx does
		running.Go(func() error {
			defer room.Release(size)
			if failed.Load() {
				return nil
			}
			results[i] = e.importSpans(ctx, run, batch)
			if results[i].err != nil {
				failed.Store(true)
				return results[i].err
			}
			advance(len(batch))
			return nil
		})
	}
	err := running.Wait()
	tally := Tally{What: e.what, InFile: len(e.spans)}
	for _, result := range results {
		tally.Changed += result.changed
		run.report.Warnings = append(run.report.Warnings, result.warnings...)
	}
	if err == nil {
		run.report.Tallies = append(run.report.Tallies, tally)
	}
	return err
}

// progressOf returns the function that reports that so many more entries are done. It is safe for concurrent use.
func (run *importRun) progressOf(what string, total int) func(more int) {
	var mu sync.Mutex
	done := 0
	return func(more int) {
		mu.Lock()
		defer mu.Unlock()
		done += more
		if run.Progress != nil {
			run.Progress(run.batch == nil, what, done, total)
		}
	}
}

// importSpans imports one batch, all over again if the running master wrote one of its items meanwhile.
func (e entries[T]) importSpans(ctx context.Context, whole *importRun, spans []span) batchResult {
	batch := make([]T, len(spans))
	var keys []store.Key
	for i, at := range spans {
		entry, err := e.entryAt(at)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return batchResult{err: err}
		}
		batch[i], keys = entry, append(keys, e.items(entry)...)
	}
	view := whole.cache
	if e.independent {
		view = whole.newCache()
	}
	run, changed := whole.on(view), map[int]bool{}
	ctx = run.mending(ctx)
	err := store.Retry(ctx, func() error {
		run.report.Warnings = nil
		err := run.cache.ReadAhead(ctx, keys...)
		for i := 0; i < len(batch) && err == nil; i++ {
			var made bool
			made, err = e.importOne(run, ctx, batch[i])
			if made {
				changed[i] = true
			}
		}
		if err == nil && run.batch != nil {
			err = run.batch.Flush(ctx)
		}
		if errors.Is(err, store.ErrStaleBatch) {
			return store.ErrConflict
		}
		return err
	})
	return batchResult{changed: len(changed), warnings: run.report.Warnings, err: err}
}
