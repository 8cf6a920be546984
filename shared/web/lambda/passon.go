package lambda

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// ListVariable names the list's Lambda function, for a function that passes its GETs on.
const ListVariable = "OPENCE_LIST_FUNCTION"

// throttledPause is the longest that an instance passes nothing on after the list's function was throttled.
// A call that is refused still holds this instance while it connects, and heartbeats need the instance.
const throttledPause = 8 * time.Second

// PassGetsOn returns own, but for GET and HEAD: call gives those to the list's function as its URL would.
func PassGetsOn(
	m *master.Master, own http.Handler, secrets OriginSecrets, call func(context.Context, []byte) ([]byte, error),
) http.Handler {
	const what = "requests for one server"
	gets := api.NewMux(m.Web)
	// The list has its own limit. This one keeps a flood from paying for two functions.
	limit := m.Limiter(what, m.Settings.ListRate)
	busy := protocol.TooFast(what, int64(throttledPause.Seconds()))
	var pausedUntil atomic.Int64 // Unix milliseconds
	gets.Handle("/v1/{rest...}", api.Limited(limit, func(w http.ResponseWriter, r *http.Request) error {
		if m.Now().UnixMilli() < pausedUntil.Load() {
			return busy
		}
		event, err := json.Marshal(getEvent(r, secrets[0]))
		if err != nil {
			return err
		}
		answer, err := call(r.Context(), event)
		if errors.Is(err, ErrThrottled) {
			// At random, so that the instances don't all try again at once.
			pausedUntil.Store(m.Now().Add(throttledPause - rand.N(throttledPause/2)).UnixMilli())
			return busy
		}
		if err != nil {
			return err
		}
		return writeAnswer(w, answer)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if api.IsGet(r) {
			gets.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	})
}

func getEvent(r *http.Request, secret string) events.LambdaFunctionURLRequest {
	event := events.LambdaFunctionURLRequest{RawPath: r.URL.EscapedPath(), Headers: map[string]string{OriginHeader: secret}}
	event.RequestContext.HTTP.Method = r.Method
	for _, name := range []string{AddressHeader, ProtocolHeader, "Accept-Encoding", "If-None-Match"} {
		event.Headers[name] = r.Header.Get(name)
	}
	return event
}

func writeAnswer(w http.ResponseWriter, payload []byte) error {
	var answer events.LambdaFunctionURLResponse
	if err := json.Unmarshal(payload, &answer); err != nil {
		return err
	}
	body, err := base64.StdEncoding.DecodeString(answer.Body) // as response.event writes it
	if err != nil {
		return err
	}
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = w.Write(body) // it goes to a buffer
	return nil
}
