package sqlite

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

func TestAMoveOfTheListsCounterIsSeenAtOnceOnAnotherConnection(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master.db")
	writer, reader := openAt(t, path, time.Now), openAt(t, path, time.Now)
	for range 50 {
		sum, err := writer.Add(t.Context(), store.ListChanges.Key(), 1, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := store.ListChanges.Read(t.Context(), reader); err != nil || int64(got) != sum {
			t.Fatalf("read %d after an Add that gave %d (%v)", got, sum, err)
		}
	}
}
