package store_test

import (
	"errors"
	"testing"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestABatchJoinsCommitsAndOverwritesNoOtherWriter(t *testing.T) {
	ctx, key, spy := t.Context(), store.Audit.Key("a"), storetest.NewSpy(storeOf(t, store.Audit, "0"))
	increment := func(s store.Store) {
		t.Helper()
		err := store.Update(ctx, s, key, func(r store.Record[int]) ([]store.Write, error) {
			r.Value++
			return []store.Write{r.Put()}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	batch := store.NewBatch(spy)
	for range 10 {
		increment(batch)
	}
	if err := batch.Flush(ctx); err != nil || len(spy.Drain()) != 2 {
		t.Fatalf("ten updates took more than a read and a commit (%v)", err)
	}
	increment(batch)
	increment(spy)
	increment(spy)
	if err := batch.Flush(ctx); !errors.Is(err, store.ErrStaleBatch) {
		t.Errorf("got %v", err)
	}
	if got, err := store.Load[int](ctx, batch, key); err != nil || got.Value != 12 {
		t.Errorf("the value is %d (%v)", got.Value, err)
	}
}
