package store_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestApplyFindsOutWhatBecameOfALostAnswer(t *testing.T) {
	for _, applied := range []bool{true, false} {
		s := storetest.NewSpy(storetest.NewMemory(time.Now))
		s.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if call.Method != storetest.Commit {
				return proceed()
			}
			if applied {
				return errors.Join(proceed(), storetest.ErrInjected)
			}
			return storetest.ErrInjected
		})
		err := store.Apply(t.Context(), s, store.Item{Key: store.Nonce.Key("a")}.Replace(nil, 0))
		if (err == nil) != applied {
			t.Errorf("applied: %t, but Apply = %v", applied, err)
		}
	}
}

func TestRetryGivesUpAfterEightSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, tries := time.Now(), 0
		err := store.Retry(t.Context(), func() error {
			tries++
			return store.ErrBusy
		})
		took := time.Since(start)
		if err == nil || errors.Is(err, store.ErrConflict) || took < 8*time.Second || took > 9*time.Second || tries < 10 {
			t.Errorf("after %s and %d tries: %v", took, tries, err)
		}
	})
}

func TestEachCrossesPages(t *testing.T) {
	const count = 1001
	s := storetest.NewMemory(time.Now)
	for i := range count {
		item := store.Item{Key: store.Audit.Key(fmt.Sprintf("%04d", i))}
		if err := s.Commit(t.Context(), item.Replace(nil, 0)); err != nil {
			t.Fatal(err)
		}
	}
	next := count - 1
	for it, err := range store.Each(t.Context(), s, store.Query{Kind: store.Audit, Reverse: true}) {
		if err != nil || it.Sort != fmt.Sprintf("%04d", next) {
			t.Fatalf("got %q, %v; want item %d", it.Sort, err, next)
		}
		next--
	}
	if next != -1 {
		t.Errorf("%d items were left out", next+1)
	}
}

func TestKindsHaveDistinctNames(t *testing.T) {
	seen := map[string]bool{}
	for _, kind := range append(store.Registry.Kinds(), store.Live.Kinds()...) {
		if seen[kind.Name] {
			t.Errorf("two kinds are named %s, so a role for one reaches the other", kind.Name)
		}
		seen[kind.Name] = true
	}
}
