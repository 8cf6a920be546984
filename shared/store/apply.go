package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
)

// Apply commits the writes. If the answer is lost it reads back the first
// put: finding that put's own version means that the commit was made. So the
// first put should be of the item that others are least likely to rewrite.
func Apply(ctx context.Context, s Store, writes ...Write) error {
	err := s.Commit(ctx, writes...)
	if err == nil || errors.Is(err, ErrConflict) {
		return err
	}
	if i := slices.IndexFunc(writes, func(w Write) bool { return w.Op == OpPut }); i >= 0 {
		if items, readErr := s.Get(ctx, writes[i].Key); readErr == nil && items[0].Version == writes[i].Version {
			return nil
		}
	}
	return err
}

// ApplyUnlessChanged is Apply for writes that may be dropped if someone else has changed an item first.
func ApplyUnlessChanged(ctx context.Context, s Store, writes ...Write) error {
	if len(writes) == 0 {
		return nil
	}
	if err := Apply(ctx, s, writes...); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

const (
	firstPause   = 50 * time.Millisecond
	maxPause     = time.Second
	retryTimeout = 8 * time.Second
)

// Retry calls attempt, which reads, decides and writes, until it ends with
// something other than ErrConflict, for up to 8 seconds.
func Retry(ctx context.Context, attempt func() error) error {
	start := time.Now()
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		err := attempt()
		if !errors.Is(err, ErrConflict) {
			return err
		}
		if time.Since(start) >= retryTimeout {
			// Not ErrConflict, or an enclosing Retry would begin again.
			return fmt.Errorf("store: still in conflict with other writers after %s", retryTimeout)
		}
		if !sleep.For(ctx, rand.N(pause)) {
			return ctx.Err()
		}
	}
}

// Update reads one record and applies the writes that decide returns for it,
// if any, trying again on a conflict.
func Update[T any](ctx context.Context, s Store, key Key, decide func(Record[T]) ([]Write, error)) error {
	return Retry(ctx, func() error {
		record, err := Load[T](ctx, s, key)
		if err != nil {
			return err
		}
		writes, err := decide(record)
		if err != nil || len(writes) == 0 {
			return err
		}
		return Apply(ctx, s, writes...)
	})
}
