package store_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func storeOf(t *testing.T, kind store.Kind, values ...string) store.Store {
	s := storetest.NewMemory(time.Now)
	for i, value := range values {
		if err := s.Commit(t.Context(), store.Item{Key: kind.Key(string(rune('a' + i)))}.Replace([]byte(value), 0)); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestAPageIsFilledPastDamagedItemsWhichAreReported(t *testing.T) {
	s := storeOf(t, store.Audit, "1", "{", "", "2", "3")
	var reported []string
	ctx := store.OnDamage(t.Context(), func(d *store.Damage) { reported = append(reported, d.Sort) })
	page, err := store.LoadPage[int](ctx, s, store.Query{Kind: store.Audit, Limit: 2})
	if err != nil || !slices.Equal(page.Records, []int{1, 2}) || page.Next != "d" || !slices.Equal(reported, []string{"b", "c"}) {
		t.Errorf("got %+v (%v), with reports of %q", page, err, reported)
	}
}

func TestAnUpdateReplacesDamageInLiveButNotADamagedDecision(t *testing.T) {
	ctx := store.OnDamage(t.Context(), func(*store.Damage) {})
	increment := func(r store.Record[int]) ([]store.Write, error) {
		r.Value++
		return []store.Write{r.Put()}, nil
	}
	if err := store.Update(ctx, storeOf(t, store.Pulse, "{"), store.Pulse.Key("a"), increment); err != nil {
		t.Error(err)
	}
	decisions := storeOf(t, store.Publisher, "{")
	if err := store.Update(ctx, decisions, store.Publisher.Key("a"), increment); !store.IsDamage(err) {
		t.Errorf("got %v", err)
	}
	if err := store.Update(store.Mending(ctx), decisions, store.Publisher.Key("a"), increment); err != nil {
		t.Error(err)
	}
}

func TestAnItemOfANewerFormatIsNoDamage(t *testing.T) {
	it := store.Item{Key: store.Pulse.Key("a"), Version: "v", Format: store.Format + 1, Data: []byte("{")}
	if _, err := store.DecodeOrAbsent[int](t.Context(), it); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
