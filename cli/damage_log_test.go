package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

func TestADamagedItemThatARequestMeetsRaisesAnAlarm(t *testing.T) {
	posted := make(chan string, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	defer webhook.Close()
	f := initFolder(t).with("MASTER_ALARM_WEBHOOK=" + webhook.URL)
	url, _ := f.serve()
	db, err := sqlite.OpenExisting(t.Context(), f.path("master.db"), time.Now)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.Commit(t.Context(), store.Item{Key: store.PageText.Key("terms")}.Replace([]byte("{"), 0)); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(url + "/terms")
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()

	select {
	case alarm := <-posted:
		if !strings.Contains(alarm, "Alarm errors") {
			t.Errorf("the owner got %s", alarm)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("the owner got no alarm")
	}
}
