package api

import (
	"bytes"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
)

func TestGatheredAnswersOfAnyLengthArriveWholeAndInOrder(t *testing.T) {
	data := make([]byte, 500<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	router := NewRouter(&Env{Settings: new(config.Settings), Now: time.Now, Log: slog.New(slog.DiscardHandler)})
	router.Add(routes.List, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if connOf(r) == nil {
			t.Error("the connection can't gather writes")
		}
		length, _ := strconv.Atoi(r.URL.RawQuery)
		Write(w, http.StatusOK, JSON, data[:length])
	}))
	for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
		server := httptest.NewUnstartedServer(router)
		server.Listener, server.Config.ConnContext = GatherWrites(server.Listener), WithConn
		start(server)
		t.Cleanup(server.Close)
		for _, length := range []int{0, oneWrite, oneWrite + 1, maxGathered - 200, maxGathered, 2 * maxGathered, len(data), 1} {
			answer, err := server.Client().Get(server.URL + "/v1/servers?" + strconv.Itoa(length))
			if err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(answer.Body)
			answer.Body.Close()
			if err != nil || !bytes.Equal(got, data[:length]) {
				t.Errorf("%s: of %d bytes, %d arrived, or other ones (%v)", server.URL, length, len(got), err)
			}
		}
	}
}
