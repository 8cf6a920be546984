package index_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

type person struct{ ID, Name string }

// fixture is an index of people by name. Its reads go through spy, and the test's own go to memory.
type fixture struct {
	*testing.T
	index.Index[person]
	clock  *storetest.Clock
	memory *storetest.Memory
	spy    *storetest.Spy
}

const crowd = index.MaxUnindexed + 1

func newFixture(t *testing.T, people int) *fixture {
	f := &fixture{T: t, clock: new(storetest.Clock)}
	f.memory = storetest.NewMemory(f.clock.Now)
	f.spy = storetest.NewSpy(f.memory)
	f.Index = index.Index[person]{
		Store: f.spy, Now: f.clock.Now, Kind: store.Publisher,
		Terms: func(p person) []string { return []string{"name/" + p.Name} },
		IsID:  func(word string) bool { return strings.HasPrefix(word, "p_") },
	}
	for i := range people {
		f.put(idOf(i), fmt.Sprint("name ", i%150))
	}
	return f
}

// indexed returns a fixture whose entries are in use.
func indexed(t *testing.T) *fixture {
	f := newFixture(t, crowd)
	f.decide("approve", idOf(0), "first")
	f.refresh()
	f.refresh()
	f.wantRight(true)
	return f
}

func idOf(i int) string { return fmt.Sprintf("p_%04d", i) }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// write returns the write that names a person, or with "", deletes them.
func (f *fixture) write(id, name string) store.Write {
	record, err := store.Load[person](f.Context(), f.memory, f.Kind.Key(id))
	f.check(err)
	if name == "" {
		return record.Delete()
	}
	record.Value = person{id, name}
	return record.Put()
}

// put writes a person as an import does, with no audit entry.
func (f *fixture) put(id, name string) { f.check(f.memory.Commit(f.Context(), f.write(id, name))) }

// decide writes a person as any release's decision does.
func (f *fixture) decide(action, id, name string) {
	f.check(audit.Decide(f.Context(), f.memory, f.clock.Now, audit.Actor{}, func(d *audit.Decision) error {
		d.Write(f.write(id, name))
		d.Record(action, id, "")
		return nil
	}))
}

// refresh is one run of upkeep.
func (f *fixture) refresh() {
	f.clock.Advance(5 * time.Minute)
	f.check(f.Refresh(f.Context()))
}

// walk returns every person that the index has, page by page, and whether it used stored entries.
func (f *fixture) walk() (all []person, usedEntries bool) {
	view, err := f.Open(f.Context())
	f.check(err)
	for q := (index.Query{Prefix: "name/", Limit: 37}); ; {
		page, err := view.Find(f.Context(), q)
		f.check(err)
		all = append(all, page.Records...)
		if page.Next == "" {
			return all, view.Indexed()
		}
		if len(page.Records) != q.Limit {
			f.Fatalf("a page that is not the last has %d records", len(page.Records))
		}
		q.After = page.Next
	}
}

// compare fails the test unless the index says what the records do.
func (f *fixture) compare() (usedEntries bool) {
	f.Helper()
	want, err := store.LoadPage[person](f.Context(), f.memory, store.Query{Kind: f.Kind})
	f.check(err)
	slices.SortStableFunc(want.Records, func(a, b person) int { return strings.Compare(a.Name, b.Name) })
	got, usedEntries := f.walk()
	if !slices.Equal(got, want.Records) {
		f.Fatalf("the index has\n%v\nand the records are\n%v", got, want.Records)
	}
	return usedEntries
}

func (f *fixture) wantRight(usesEntries bool) {
	f.Helper()
	if got := f.compare(); got != usesEntries {
		f.Fatalf("the stored entries are in use: %t, want %t", got, usesEntries)
	}
}

func TestASmallMasterStoresNoIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t, index.MaxUnindexed)
	f.refresh()
	f.refresh()
	f.wantRight(false)
	if stored := f.memory.Items(store.Live); len(stored) > 0 {
		t.Errorf("it stored %d items", len(stored))
	}
}

func TestAnswersAreRightThroughAnyDecisionsImportsAndFailures(t *testing.T) {
	t.Parallel()
	f, random, used := indexed(t), rand.New(rand.NewPCG(1, 2)), 0
	const steps = 300
	for range steps {
		id, name := idOf(random.IntN(crowd+50)), fmt.Sprint("name ", random.IntN(200))
		switch roll := random.IntN(100); {
		case roll < 55:
			f.decide("rename", id, name)
		case roll < 62:
			f.decide("delete", id, "")
		case roll < 63:
			f.decide("import", "master", "")
			f.put(id, name)
		case roll < 66:
			f.clock.Advance(25 * time.Hour)
		case roll < 72: // a run that stops part way
			left := random.IntN(8)
			f.spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
				if call.Method == storetest.Commit {
					left--
				}
				if left < 0 {
					return storetest.ErrInjected
				}
				return proceed()
			})
			if err := f.Refresh(t.Context()); !errors.Is(err, storetest.ErrInjected) {
				f.check(err)
			}
			f.spy.Intercept(nil)
		default:
			f.refresh()
		}
		if f.compare() {
			used++
		}
		f.spy.Drain()
	}
	if used < steps/2 || used == steps {
		t.Errorf("the entries were in use at %d of %d steps, so the test says little", used, steps)
	}
}

func TestAnImportKeepsTheEntriesOutOfUseForAsLongAsItWrites(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	f.decide("import", "master", "")
	for i := range 12 { // an hour
		f.put(idOf(1000+i), "imported")
		f.wantRight(false)
		f.refresh()
	}
	f.refresh()
	f.wantRight(true)
}

func TestDiscardedEntriesAreNotUsedUntilTheyAreRepaired(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	f.put(idOf(1000), "imported late")
	f.check(index.Discard(t.Context(), f.memory))
	f.wantRight(false)
	f.refresh()
	f.refresh()
	f.wantRight(true)
}

func TestEntriesOutOfUseDoNotOutlastTheirRecordsOnAMasterThatHasShrunk(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	f.check(index.Discard(t.Context(), f.memory))
	f.decide("delete", idOf(1), "")
	f.refresh()
	if slices.ContainsFunc(f.memory.Items(store.Live), func(it store.Item) bool { return strings.Contains(it.Sort, idOf(1)) }) {
		t.Error("the deleted record still has an entry")
	}
	f.compare()
}

func TestARegistryThatWasRolledBackIsNotAnsweredFromNewerEntries(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	f.decide("rename", idOf(1), "later")
	f.clock.Advance(25 * time.Hour)
	f.refresh()
	f.wantRight(true)
	newest, err := f.memory.Range(t.Context(), store.Query{Kind: store.Audit, Reverse: true, Limit: 1})
	f.check(err)
	f.check(f.memory.Commit(t.Context(), newest[0].Delete(), f.write(idOf(1), "name 1")))
	f.wantRight(false)
	f.refresh()
	f.refresh()
	f.wantRight(true)
}

func TestAClockThatIsSetBackHidesNoDecision(t *testing.T) {
	t.Parallel()
	for _, step := range []time.Duration{time.Second, 10 * time.Minute, 20 * time.Minute, 48 * time.Hour} {
		f := indexed(t)
		f.clock.Advance(-step)
		f.decide("rename", idOf(1), "renamed")
		for range 6 {
			f.compare()
			f.refresh()
		}
		f.wantRight(true)
	}
}

func TestABurstOfDecisionsIsAnsweredFromTheRecords(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	for i := range 600 {
		f.decide("sync", idOf(1000+i), "from a peer")
	}
	f.wantRight(false)
	for range 4 {
		f.refresh()
	}
	f.wantRight(true)
}

func TestEntriesOfAnotherVersionAreBuiltAgain(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	f.Version++
	f.wantRight(false)
	f.refresh()
	f.wantRight(true)
}

func TestALargeBuildGoesOnOverSeveralRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 5100)
	for _, want := range []int{5000, 5100, 5101} { // the last is the head
		f.refresh()
		if got := len(f.memory.Items(store.Live)); got != want {
			t.Fatalf("%d items are stored, want %d", got, want)
		}
	}
}

func TestARunWithNothingToDoReadsNoRecord(t *testing.T) {
	t.Parallel()
	f := indexed(t)
	f.decide("rename", idOf(1), "renamed")
	f.spy.Drain()
	f.refresh()
	for _, call := range f.spy.Drain() {
		if call.Touches(f.Kind) || call.Method == storetest.Commit {
			t.Errorf("it made the call %+v", call)
		}
	}
}
