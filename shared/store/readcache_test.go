package store_test

import (
	"errors"
	"testing"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestACachedStaleReadFailsItsCommitAndIsReadAgain(t *testing.T) {
	ctx, key := t.Context(), store.Post.Key("a")
	memory := storetest.NewMemory(new(storetest.Clock).Now)
	cache := store.NewReadCache(memory)
	err := errors.Join(cache.ReadAhead(ctx, key), memory.Commit(ctx, store.Item{Key: key}.Replace([]byte("1"), 0)))
	if err != nil {
		t.Fatal(err)
	}
	var seen []int
	err = store.Update(ctx, cache, key, func(r store.Record[int]) ([]store.Write, error) {
		seen = append(seen, r.Value)
		r.Value += 10
		return []store.Write{r.Put()}, nil
	})
	stored, loadErr := store.Load[int](ctx, memory, key)
	if err != nil || loadErr != nil || len(seen) != 2 || stored.Value != 11 {
		t.Errorf("saw %v and stored %d: %v, %v", seen, stored.Value, err, loadErr)
	}
}

func TestADryRunSeesItsOwnWritesAndTheStoreNever(t *testing.T) {
	ctx, key := t.Context(), store.Post.Key("a")
	memory := storetest.NewMemory(new(storetest.Clock).Now)
	dry := store.NewDryRun(memory)
	err := errors.Join(dry.Commit(ctx, store.Item{Key: key}.Replace([]byte("1"), 0)), dry.ReadAhead(ctx, key))
	if err != nil {
		t.Fatal(err)
	}
	seen, err := store.Load[int](ctx, dry, key)
	if err != nil || seen.Value != 1 || len(memory.Items(store.Registry)) != 0 {
		t.Errorf("saw %d (%v), and the store holds %v", seen.Value, err, memory.Items(store.Registry))
	}
}
