package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Contract tests a back end. open returns an empty store on the given clock.
func Contract(t *testing.T, open func(t *testing.T, now func() time.Time) store.Store) {
	for name, test := range map[string]func(fixture){
		"get answers every key in order":           getAnswersInOrder,
		"a write needs the version that was read":  writesAreConditional,
		"a repeated put succeeds":                  repeatedPutSucceeds,
		"a commit is all or none":                  commitIsAtomic,
		"an expired item is absent":                expiredIsAbsent,
		"range keeps its bounds and direction":     rangeKeepsBounds,
		"counters add and start again at expiry":   countersAdd,
		"a range has counters, with their counts":  rangeHasCounters,
		"racing updates lose nothing":              racingUpdates,
		"a commit past the limits changes nothing": limitsHold,
		"a newer format is read but not rewritten": newerFormatStays,
	} {
		t.Run(name, func(t *testing.T) {
			clock := new(Clock)
			test(fixture{t, open(t, clock.Now), clock})
		})
	}
}

type fixture struct {
	*testing.T
	s     store.Store
	clock *Clock
}

func (f fixture) get(key store.Key) store.Item {
	f.Helper()
	items, err := f.s.Get(f.Context(), key)
	if err != nil {
		f.Fatal(err)
	}
	return items[0]
}

func (f fixture) commit(want error, writes ...store.Write) {
	f.Helper()
	if err := f.s.Commit(f.Context(), writes...); !errors.Is(err, want) {
		f.Fatalf("commit = %v, want %v", err, want)
	}
}

func (f fixture) put(key store.Key, data string, expires int64) store.Item {
	f.Helper()
	f.commit(nil, f.get(key).Replace([]byte(data), expires))
	return f.get(key)
}

func (f fixture) wantData(key store.Key, want string) {
	f.Helper()
	if it := f.get(key); string(it.Data) != want || it.Exists() != (want != "") {
		f.Fatalf("%s = %q (exists: %t), want %q", key.Sort, it.Data, it.Exists(), want)
	}
}

func (f fixture) wantRange(q store.Query, want string) {
	f.Helper()
	items, err := f.s.Range(f.Context(), q)
	var got []string
	for _, it := range items {
		got = append(got, it.Sort)
	}
	if err != nil || strings.Join(got, " ") != want {
		f.Errorf("range %+v = %q, %v; want %q", q, got, err, want)
	}
}

func getAnswersInOrder(f fixture) {
	sharded := store.Key{Kind: store.Server, Shard: "x", Sort: "a"}
	f.put(store.Publisher.Key("a"), "registry", 0)
	f.put(store.Server.Key("a"), "\x00\xff", 0)
	f.put(sharded, "shard", 0)
	var keys []store.Key
	for i := range 120 { // past one DynamoDB batch
		keys = append(keys, store.Server.Key(fmt.Sprint(i)))
	}
	keys = append(keys, sharded, store.Server.Key("a"), store.Publisher.Key("a"), sharded)
	want := append(make([]string, 120), "shard", "\x00\xff", "registry", "shard")
	items, err := f.s.Get(f.Context(), keys...)
	if err != nil || len(items) != len(keys) {
		f.Fatalf("got %d items, %v", len(items), err)
	}
	for i, it := range items {
		if it.Key != keys[i] || string(it.Data) != want[i] {
			f.Errorf("item %d = %+v, want %q", i, it, want[i])
		}
	}
}

func writesAreConditional(f fixture) {
	key := store.Server.Key("a")
	absent := f.get(key)
	f.commit(nil, absent.Check())
	first := f.put(key, "1", 0)
	second := f.put(key, "2", 0)
	for _, stale := range []store.Item{absent, first} {
		for _, w := range []store.Write{stale.Replace([]byte("x"), 0), stale.Delete(), stale.Check()} {
			f.commit(store.ErrConflict, w)
		}
	}
	f.commit(nil, second.Check())
	f.wantData(key, "2")
	f.commit(nil, second.Delete())
	f.commit(store.ErrConflict, second.Replace([]byte("x"), 0))
	f.wantData(key, "")
}

func repeatedPutSucceeds(f fixture) {
	w := f.get(store.Nonce.Key("a")).Replace([]byte("1"), 0)
	f.commit(nil, w)
	f.commit(nil, w)
	f.wantData(w.Key, "1")
}

func commitIsAtomic(f fixture) {
	a, b := f.put(store.Publisher.Key("a"), "a", 0), f.put(store.Server.Key("b"), "b", 0)
	stale := f.get(store.PublisherLock.Key("c"))
	c := f.put(stale.Key, "c", 0)
	f.commit(store.ErrConflict, a.Replace([]byte("new"), 0), b.Delete(), stale.Check())
	f.wantData(a.Key, "a")
	f.wantData(b.Key, "b")
	f.commit(nil, a.Replace([]byte("new"), 0), b.Delete(), c.Check())
	f.wantData(a.Key, "new")
	f.wantData(b.Key, "")
	f.wantData(c.Key, "c")

	fresh := f.get(store.Publisher.Key("d"))
	f.commit(store.ErrConflict, fresh.Replace([]byte("d"), 0), stale.Replace([]byte("new"), 0))
	f.wantData(fresh.Key, "")
	f.wantData(c.Key, "c")
}

func expiredIsAbsent(f fixture) {
	old := f.put(store.Server.Key("a"), "1", f.clock.Now().Unix()+10)
	f.put(store.Server.Key("b"), "1", old.Expires)
	f.put(store.Server.Key("c"), "1", old.Expires)
	f.put(store.Server.Key("d"), "1", 0)
	f.clock.Advance(9 * time.Second)
	f.wantData(old.Key, "1")
	f.clock.Advance(time.Second)
	f.wantData(old.Key, "")
	f.wantRange(store.Query{Kind: store.Server, Limit: 1}, "d")
	f.commit(store.ErrConflict, old.Replace([]byte("2"), 0))
	f.commit(nil, f.get(old.Key).Check())
	f.put(old.Key, "3", 0)
	f.wantData(old.Key, "3")
}

func rangeKeepsBounds(f fixture) {
	for _, sort := range []string{"a", "b/1", "b/2", "b/3", "b0", "c"} {
		f.put(store.Server.Key(sort), "x", 0)
	}
	f.put(store.PublisherLock.Key("b/4"), "x", 0)
	for q, want := range map[store.Query]string{
		{}:                                     "a b/1 b/2 b/3 b0 c",
		{Limit: 2}:                             "a b/1",
		{Reverse: true, Limit: 2}:              "c b0",
		{Prefix: "b/"}:                         "b/1 b/2 b/3",
		{Prefix: "b/", After: "b/1", Limit: 1}: "b/2",
		{Prefix: "b/", After: "a"}:             "b/1 b/2 b/3",
		{Prefix: "b/", After: "c"}:             "",
		{After: "b/25"}:                        "b/3 b0 c",
		{After: "b/2", Reverse: true}:          "b/1 a",
		{Prefix: "b/", After: "c", Reverse: true}: "b/3 b/2 b/1",
		{Shard: "x"}: "",
	} {
		q.Kind = store.Server
		f.wantRange(q, want)
	}
}

func rangeHasCounters(f fixture) {
	for _, sort := range []string{"a", "b", "b"} {
		if _, err := f.s.Add(f.Context(), store.Key{Kind: store.ChangeCount, Shard: "notes", Sort: sort}, 1, 0); err != nil {
			f.Fatal(err)
		}
	}
	items, err := f.s.Range(f.Context(), store.Query{Kind: store.ChangeCount, Shard: "notes", After: "a"})
	if err != nil || len(items) != 1 || items[0].Count != 2 {
		f.Errorf("got %+v, %v", items, err)
	}
}

func countersAdd(f fixture) {
	key, expires := store.Rate.Key("a"), f.clock.Now().Unix()+60
	add := func(delta, expires, want int64) {
		f.Helper()
		if sum, err := f.s.Add(f.Context(), key, delta, expires); err != nil || sum != want || f.get(key).Count != want {
			f.Fatalf("add %d = %d, %v; want %d", delta, sum, err, want)
		}
	}
	add(5, expires, 5)
	add(2, expires, 7)
	f.clock.Advance(time.Minute)
	if count := f.get(key).Count; count != 0 {
		f.Fatalf("an expired counter reads %d", count)
	}
	add(1, 0, 1)
	f.clock.Advance(1000 * time.Hour)
	add(1, 0, 2)
	f.wantRange(store.Query{Kind: store.Rate}, "a")
}

func racingUpdates(f fixture) {
	const racers = 8
	key := store.Publisher.Key("a")
	var wg sync.WaitGroup
	var failures atomic.Int32
	for range racers {
		wg.Go(func() {
			err := store.Update(f.Context(), f.s, key, func(r store.Record[int]) ([]store.Write, error) {
				r.Value++
				return []store.Write{r.Put(), f.get(store.PublisherLock.Key("a")).Check()}, nil
			})
			if _, addErr := f.s.Add(f.Context(), store.Rate.Key("a"), 1, 0); err != nil || addErr != nil {
				failures.Add(1)
			}
		})
	}
	wg.Wait()
	f.wantData(key, fmt.Sprint(racers))
	if count := f.get(store.Rate.Key("a")).Count; count != racers || failures.Load() != 0 {
		f.Errorf("counted %d of %d, with %d failures", count, racers, failures.Load())
	}
}

func limitsHold(f fixture) {
	var writes []store.Write
	for i := range store.MaxWrites + 1 {
		writes = append(writes, store.Item{Key: store.Server.Key(fmt.Sprint(i))}.Replace([]byte("x"), 0))
	}
	large := store.Item{Key: store.Server.Key("large")}
	tooLarge := large.Replace(make([]byte, store.MaxItemBytes+1), 0)
	for _, refused := range [][]store.Write{writes, {writes[0], writes[0]}, {tooLarge}} {
		if err := f.s.Commit(f.Context(), refused...); err == nil || errors.Is(err, store.ErrConflict) {
			f.Errorf("a commit of %d writes = %v, want a refusal", len(refused), err)
		}
	}
	f.wantRange(store.Query{Kind: store.Server}, "")
	data := bytes.Repeat([]byte{7}, store.MaxItemBytes)
	f.commit(nil, append(writes[:store.MaxWrites-1], large.Replace(data, 0))...)
	if !slices.Equal(f.get(large.Key).Data, data) {
		f.Error("the largest item came back changed")
	}
}

func newerFormatStays(f fixture) {
	w := f.get(store.Publisher.Key("a")).Replace([]byte("1"), 0)
	w.Format++
	f.commit(nil, w)
	newer := f.get(w.Key)
	f.commit(store.ErrNewerFormat, newer.Replace([]byte("2"), 0))
	f.commit(store.ErrNewerFormat, newer.Delete())
	f.commit(nil, newer.Check())
	f.wantData(w.Key, "1")
}
