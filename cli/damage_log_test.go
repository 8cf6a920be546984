package cli_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

func TestADamagedItemThatARequestMeetsRaisesAnAlarm(t *testing.T) {
	f, wantAlarm := initFolderWithWebhook(t)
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

	wantAlarm("errors")
}
