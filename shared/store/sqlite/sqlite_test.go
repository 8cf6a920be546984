package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func open(t *testing.T, now func() time.Time) *Store {
	return openAt(t, filepath.Join(t.TempDir(), "my master?#%.db"), now)
}

func openAt(t *testing.T, path string, now func() time.Time) *Store {
	s, err := Open(t.Context(), path, now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestContract(t *testing.T) {
	storetest.Contract(t, func(t *testing.T, now func() time.Time) store.Store { return open(t, now) })
}

func TestManyMayCreateOneDatabaseAtOnce(t *testing.T) {
	dir := t.TempDir()
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			s, err := Open(t.Context(), filepath.Join(dir, "master.db"), time.Now)
			if err != nil {
				return err
			}
			defer s.Close()
			_, err = s.Add(t.Context(), store.Rate.Key("a"), 1, 0)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, ".new-*")); len(left) > 0 {
		t.Errorf("temporary files were left behind: %v", left)
	}
}

func TestAnEmptyFileBecomesADatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master.db")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	s, err := Open(t.Context(), path, time.Now)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %s", info.Mode())
	}
}

func TestAForeignFileIsRefusedUntouched(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "notes.txt"), strings.Repeat("not a database\n", 100)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path, time.Now); err == nil || !strings.Contains(err.Error(), "not a database") {
		t.Errorf("Open = %v, want a refusal that names the cause", err)
	}
	if after, _ := os.ReadFile(path); string(after) != text {
		t.Error("the file was changed")
	}
}

func TestSweepRemovesOnlyExpiredRows(t *testing.T) {
	clock := new(storetest.Clock)
	s := open(t, clock.Now)
	for sort, expires := range map[string]int64{"gone": clock.Now().Unix(), "later": clock.Now().Unix() + 1, "never": 0} {
		if err := s.Commit(t.Context(), store.Item{Key: store.Nonce.Key(sort)}.Replace(nil, expires)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(s.Sweep(t.Context(), store.Live), s.Sweep(t.Context(), store.Registry)); err != nil {
		t.Fatal(err)
	}
	clock.Advance(-time.Hour) // whatever is still there shows again
	items, err := s.Range(t.Context(), store.Query{Kind: store.Nonce})
	if err != nil || len(items) != 2 || items[0].Sort != "later" {
		t.Errorf("after the sweep: %+v, %v", items, err)
	}
}

func TestOnlyACommitToTheRegistryWaitsForTheDisk(t *testing.T) {
	s := open(t, time.Now)
	for kind, want := range map[store.Kind]int{store.Publisher: 2, store.Server: 1} { // FULL, NORMAL
		// A trigger notes how the connection that writes is set.
		_, err := s.unsyncedConn.Exec(inTable(`CREATE TRIGGER on_$table AFTER INSERT ON $table BEGIN
			UPDATE $table SET count = (SELECT synchronous FROM pragma_synchronous); END`, kind.Table))
		if err == nil {
			err = s.Commit(t.Context(), store.Item{Key: kind.Key("a")}.Replace(nil, 0))
		}
		items, getErr := s.Get(t.Context(), kind.Key("a"))
		if err != nil || getErr != nil || items[0].Count != int64(want) {
			t.Errorf("a %s is written with synchronous = %+v, want %d: %v %v", kind.Name, items, want, err, getErr)
		}
	}
}

func TestAClosedStoreRefusesInsteadOfWaiting(t *testing.T) {
	s := open(t, time.Now)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	for range 2 * maxBatch {
		if _, err := s.Get(t.Context(), store.Server.Key("a")); err == nil {
			t.Fatal("a closed store answered")
		}
	}
}

func TestAGetFindsKeysWhateverTheirCharacters(t *testing.T) {
	s := open(t, time.Now)
	var keys []store.Key
	for _, sort := range []string{`"`, `\`, `<a&b>`, "007", "7", "1e3", "null", "é\u2028😀", "a\x00b", "a", " a"} {
		keys = append(keys, store.Note.Key(sort))
		if err := s.Commit(t.Context(), store.Item{Key: store.Note.Key(sort)}.Replace([]byte(sort), 0)); err != nil {
			t.Fatal(err)
		}
	}
	items, err := s.Get(t.Context(), keys...)
	if err != nil {
		t.Fatal(err)
	}
	for _, it := range items {
		if string(it.Data) != it.Sort {
			t.Errorf("the key %q has %q", it.Sort, it.Data)
		}
	}
}

func TestNoDatabaseIsMadeBesideTheLogOfALostOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master.db")
	if _, err := openAt(t, path, time.Now).Add(t.Context(), store.Rate.Key("a"), 1, 0); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	_, err := Open(t.Context(), path, time.Now)
	if _, statErr := os.Stat(path); err == nil || !strings.Contains(err.Error(), "master.db-wal is left") || statErr == nil {
		t.Errorf("Open gave %v, and looking for a new file gave %v", err, statErr)
	}
}

func TestARangeOverADamagedFileNamesTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master.db")
	s := openAt(t, path, time.Now)
	for _, name := range []string{"a", "b", "c"} {
		item := store.Item{Key: store.Publisher.Key(name)}
		if err := s.Commit(t.Context(), item.Replace([]byte(strings.Repeat(name, 100_000)), 0)); err != nil {
			t.Fatal(err)
		}
	}
	closeErr := s.Close()
	file, err := os.ReadFile(path)
	clear(file[len(file)/2:])
	if err := errors.Join(closeErr, err, os.WriteFile(path, file, 0o600)); err != nil {
		t.Fatal(err)
	}
	_, err = openAt(t, path, time.Now).Range(t.Context(), store.Query{Kind: store.Publisher})
	if !errors.Is(err, store.ErrDiskError) {
		t.Errorf("got %v, want %v", err, store.ErrDiskError)
	}
}
