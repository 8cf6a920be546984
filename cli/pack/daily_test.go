package pack_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/cli/pack"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// fixture is a master with one publisher, whose backups are kept for three days. It starts on 1 March.
type fixture struct {
	*mastertest.Master
	daily pack.Daily
	now   time.Time
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Master: mastertest.New(t), now: time.Date(2030, 3, 1, 0, 10, 0, 0, time.UTC)}
	f.daily = pack.Daily{
		Folder: filepath.Join(t.TempDir(), "backups"), Days: 3, Master: f.Key.ID(), Store: f.Store,
		Now: func() time.Time { return f.now },
		Contents: func(context.Context) (pack.Contents, error) {
			return pack.Contents{Key: *f.Secret, Files: map[string][]byte{pack.SettingsFile: nil}}, nil
		},
	}
	f.Approved(1)
	return f
}

// run runs the job each hour, and returns how many runs failed.
func (f *fixture) run(hours int) (failures int) {
	for range hours {
		if err := f.daily.Run(f.T.Context()); err != nil {
			failures++
		}
		f.now = f.now.Add(pack.CheckEvery)
	}
	return failures
}

func (f *fixture) path(day string) string {
	return filepath.Join(f.daily.Folder, "master-"+string(f.Key.ID())+"-2030-03-"+day+".zip")
}

func (f *fixture) wantDays(days ...string) {
	f.T.Helper()
	got, _ := filepath.Glob(f.path("*"))
	for i, day := range days {
		days[i] = f.path(day)
	}
	if !slices.Equal(got, days) {
		f.T.Fatalf("at %s the backups are %v, want %v", f.now, got, days)
	}
}

func (f *fixture) publishers(day string) int {
	f.T.Helper()
	r, err := pack.Open(f.path(day))
	if err != nil {
		f.T.Fatal(err)
	}
	defer r.Close()
	_, _, err = r.Read(f.T.TempDir())
	f.Check(err)
	return r.Publishers
}

func TestEachDayHasOneBackupThatIsGoneWithinItsDays(t *testing.T) {
	f := newFixture(t)
	failures := f.run(1)
	f.Approved(1)
	failures += f.run(70)
	f.wantDays("01", "02", "03")
	if first, second := f.publishers("01"), f.publishers("02"); first != 1 || second != 2 {
		t.Errorf("the backups have %d and %d publishers", first, second)
	}
	failures += f.run(1) // the last run before the first is 72 hours old
	f.wantDays("02", "03")
	if info, err := os.Stat(f.path("02")); err != nil || info.Mode().Perm() != 0o600 || failures > 0 {
		t.Errorf("%v, %v, after %d failures", info, err, failures)
	}
}

// unreadable fails part of the way through a backup.
type unreadable struct{ store.Store }

func (u unreadable) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	if q.Kind == store.Publisher {
		return nil, errors.New("disk I/O error")
	}
	return u.Store.Range(ctx, q)
}

func TestTheLastGoodBackupOutlivesAStoreThatFails(t *testing.T) {
	f := newFixture(t)
	f.run(48)
	f.daily.Store = unreadable{f.Store}
	if failures := f.run(5 * 24); failures != 5*24 {
		t.Errorf("only %d runs failed", failures)
	}
	f.wantDays("02")
	if left, _ := os.ReadDir(f.daily.Folder); len(left) != 1 {
		t.Errorf("the failures left %v", left)
	}
	f.daily.Store = f.Store
	f.run(1)
	f.wantDays("08")
}

func TestTheLastGoodBackupOutlivesADatabaseThatWasLost(t *testing.T) {
	f := newFixture(t)
	f.run(1)
	f.daily.Store = storetest.NewMemory(f.Now)
	f.run(4*24 + 12)
	f.wantDays("01", "03", "04", "05")
	err := f.daily.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), f.path("01")) || f.publishers("01") != 1 {
		t.Errorf("the run gave %v", err)
	}
	f.daily.Store = f.Store // as after a restore
	if failures := f.run(1); failures > 0 || f.publishers("05") != 1 {
		t.Errorf("after the restore, %d runs failed", failures)
	}
	f.wantDays("03", "04", "05")
}

func TestABackupThatIsCutOffIsMadeAgainAndOtherFilesStay(t *testing.T) {
	f := newFixture(t)
	f.run(1)
	f.Check(os.Truncate(f.path("01"), 100))
	for _, name := range []string{"notes.txt", "master-0123456789abcdef-2020-01-01.zip", ".unfinished-1"} {
		f.Check(os.WriteFile(filepath.Join(f.daily.Folder, name), nil, 0o600))
		f.Check(os.Chtimes(filepath.Join(f.daily.Folder, name), f.now, f.now.AddDate(-1, 0, 0)))
	}
	f.run(1)
	left, _ := os.ReadDir(f.daily.Folder)
	if f.publishers("01") != 1 || len(left) != 3 || left[0].Name() == ".unfinished-1" {
		t.Errorf("the folder has %v", left)
	}
}

func TestTheLastGoodBackupOutlivesADamagedItem(t *testing.T) {
	f := newFixture(t)
	f.run(1)
	applications, err := f.Store.Range(t.Context(), store.Query{Kind: store.Application})
	f.Check(err)
	f.Check(f.Store.Commit(t.Context(), applications[0].Replace([]byte("{"), 0)))
	f.Approved(1)
	if failures := f.run(4*24 + 12); failures != 3*24+13 {
		t.Errorf("%d runs failed", failures)
	}
	f.wantDays("01", "03", "04", "05")
}

// generated has 30 MB of audit entries, which it makes as they are read, and notes the most memory in use.
type generated struct {
	store.Store
	served int
	peak   uint64
}

func (e *generated) Range(ctx context.Context, q store.Query) (items []store.Item, err error) {
	const entries, size = 20_000, 1500
	if q.Kind != store.Audit {
		return e.Store.Range(ctx, q)
	}
	if e.served%(entries/5) == 0 {
		e.peak = max(e.peak, heapInUse())
	}
	for ; len(items) < q.Limit && e.served < entries; e.served++ {
		data := fmt.Appendf(nil, `{"detail":"%*d"}`, size, e.served)
		items = append(items, store.Item{Key: q.Key(rand.Text()), Version: "v", Format: store.Format, Data: data})
	}
	return items, nil
}

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestABackupDoesNotHoldTheRegistryInMemory(t *testing.T) {
	f := newFixture(t)
	large := &generated{Store: f.Store}
	f.daily.Store = large
	before := heapInUse()
	if failures := f.run(1); failures > 0 || large.served != 20_000 || large.peak > before+8<<20 {
		t.Errorf("%d entries took the heap from %d to %d bytes, with %d failures", large.served, before, large.peak, failures)
	}
}
