package e2e

import (
	"database/sql"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/tests/blackbox"
)

func TestAMasterWhoseDatabaseIsLockedSaysSo(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	path := filepath.Join(m.Dir, "master.db")
	db := must(sqlite.OpenExisting(t.Context(), path, time.Now))
	defer db.Close()
	other := must(sql.Open("sqlite", path+"?_pragma=busy_timeout(30000)"))
	defer other.Close()
	other.SetMaxOpenConns(1)
	m.CheckOutage(blackbox.Outage{
		Store: db, Cause: "database_locked", Words: "another program has locked the database",
		Begin: func() { must(other.Exec("BEGIN EXCLUSIVE")) }, End: func() { must(other.Exec("ROLLBACK")) },
	})
}

func TestAMasterWhoseTablesDenyWritesSaysSo(t *testing.T) {
	t.Parallel()
	var denying atomic.Bool
	endpoint := dynamotest.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			operation := r.Header.Get("X-Amz-Target")
			if denying.Load() && !strings.HasSuffix(operation, "GetItem") && !strings.HasSuffix(operation, "Query") {
				http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusBadRequest)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
	m := blackbox.New(t, blackbox.SQLite, "DB="+dynamotest.DB)
	m.Environ = append(m.Environ, dynamotest.Environ(endpoint)...)
	db := dynamotest.Open(t, endpoint, time.Now)
	m.Serve()
	m.CheckOutage(blackbox.Outage{
		Store: db, Cause: "store_denied", Words: "DynamoDB denies the master access",
		Begin: func() { denying.Store(true) }, End: func() { denying.Store(false) },
	})
}

func TestAMasterWithNoProberIsNotHealthy(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve("--no-prober")
	if got := m.Run("health", "--url", m.URL); got.Code != 1 || !strings.Contains(got.Stderr, "no prober is working") {
		t.Errorf("health: %+v", got)
	}
	// It does take publishes, so nothing should take it out of service.
	wantAnswer(t, must(m.Client(m.Key).Get(t.Context(), "/healthz")), 200)
	metrics := string(must(m.Client(m.Key).Get(t.Context(), "/metrics")).Body)
	if !strings.Contains(metrics, `master_problem{cause="no_prober"} 1`) {
		t.Errorf("/metrics doesn't name the missing prober:\n%s", metrics)
	}
}

func TestServeStopsWhenItsDatabaseIsTakenAway(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	serve, path := m.Serve(), filepath.Join(m.Dir, "master.db")
	if err := os.Rename(path, path+".old"); err != nil {
		t.Fatal(err)
	}
	serve.Await(`(moved, deleted or replaced) while serve was using it`)
	blackbox.Eventually(t, "health fails", func() bool { return m.Run("health", "--url", m.URL).Code == 1 })
}
