// Package e2e tests the built programs from outside, as processes on loopback. It is
// one package so that they are built once. It is not the protocol's official conformance test.
package e2e

import (
	"encoding/json"
	"flag"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/tests/blackbox"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for other processes, so more of them than there are cores can run at once.
	// A -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", strconv.Itoa(4*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	blackbox.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// publishRequest returns a game's signed publish.
func publishRequest(t *testing.T, game *gamesim.Game, p protocol.Publish) *http.Request {
	p.Instance = game.Instance
	return must(game.Client.SignedRequest(t.Context(), http.MethodPut, "/v1/servers/"+string(game.ID()),
		must(protocol.Marshal(p))))
}

func send(t *testing.T, game *gamesim.Game, p protocol.Publish) client.Answer {
	return must(game.Client.Do(publishRequest(t, game, p)))
}

func publish(t *testing.T, game *gamesim.Game) client.Answer { return send(t, game, game.Next()) }

// wantAnswer checks an answer's status and some of its exact text, and that the game could read it.
func wantAnswer(t *testing.T, answer client.Answer, status int, texts ...string) {
	t.Helper()
	for _, text := range append(texts, `{"`) {
		if answer.Status != status || !strings.Contains(string(answer.Body), text) {
			t.Fatalf("got %d %s\nwant %d with %s", answer.Status, answer.Body, status, text)
		}
	}
	var headers strings.Builder
	if err := answer.Header.Write(&headers); err != nil || headers.Len() > 2048 {
		t.Errorf("the headers are %d bytes", headers.Len())
	}
}

// wantRefusal checks that an answer is the given error, in the protocol's shape.
func wantRefusal(t *testing.T, answer client.Answer, status int, code string, texts ...string) {
	t.Helper()
	wantAnswer(t, answer, status,
		append(texts, `{"ok":false,"error":{"code":"`+code+`","message":"`, `"master_time":`)...)
	var body protocol.ErrorBody
	if err := json.Unmarshal(answer.Body, &body); err != nil || len(body.Error.Message) >= protocol.MaxMessage {
		t.Errorf("the message doesn't fit the game whole: %s", answer.Body)
	}
	if !protocol.Within(body.MasterTime, time.Now().Unix(), protocol.MaxSkew) {
		t.Errorf("the master's time is not now: %s", answer.Body)
	}
}
