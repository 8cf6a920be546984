package api

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
)

// unread is the connection of a caller that reads nothing: a write lasts until its deadline is moved.
type unread struct {
	http.ResponseWriter
	cut  chan struct{}
	held *atomic.Int64
}

func (u unread) Write(body []byte) (int, error) {
	u.held.Add(int64(len(body)))
	defer u.held.Add(-int64(len(body)))
	<-u.cut
	return 0, os.ErrDeadlineExceeded
}

func (u unread) SetWriteDeadline(time.Time) error {
	select {
	case u.cut <- struct{}{}:
	default:
	}
	return nil
}

func TestUnreadAnswersAreBoundedAndCostOtherCallersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 400 << 10
		shared := make([]byte, size)
		router := NewRouter(&Env{Settings: new(config.Settings)})
		router.Add(routes.List, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "" {
				Write(w, http.StatusOK, JSON, shared)
			} else {
				Write(w, http.StatusOK, JSON, make([]byte, size))
			}
		}))
		var callers sync.WaitGroup
		var connections []unread
		ask := func(from, target string, held *atomic.Int64) {
			w, r := unread{httptest.NewRecorder(), make(chan struct{}, 1), held}, httptest.NewRequest(http.MethodGet, target, nil)
			r.RemoteAddr, connections = from, append(connections, w)
			callers.Go(func() { router.ServeHTTP(w, r) })
			synctest.Wait()
		}
		var players, flood atomic.Int64
		for range 100 {
			ask("192.0.2.1:1", "/v1/servers", &players)
		}
		for range 100 {
			ask("192.0.2.2:1", "/v1/servers?q=a", &flood)
		}
		if players.Load() != 100*size || flood.Load() > 16<<20 {
			t.Errorf("%d slow players are still being answered, and the flood holds %d MB", players.Load()/size, flood.Load()>>20)
		}
		for _, w := range connections {
			_ = w.SetWriteDeadline(time.Now())
		}
		callers.Wait()
	})
}
