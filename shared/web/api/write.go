package api

import (
	"net/http"
	"strconv"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// WriteError answers with an error's body.
func WriteError(w http.ResponseWriter, status int, refusal *protocol.Error, now time.Time) {
	body := protocol.ErrorBody{Error: *refusal, MasterTime: now.Unix()}
	body.Error.Message = protocol.Sanitize(refusal.Message, protocol.MaxMessage)
	if refusal.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(refusal.RetryAfter, 10))
	}
	_ = WriteJSON(w, status, body) // strings and numbers always encode
}

// WriteJSON answers with an unsigned body, which no cache may keep unless the
// handler has said otherwise.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) error {
	data, err := protocol.Marshal(body)
	if err != nil {
		return err
	}
	if w.Header().Get("Cache-Control") == "" {
		w.Header().Set("Cache-Control", "no-store")
	}
	Write(w, status, JSON, data)
	return nil
}

// JSON is the content type of JSON bodies.
const JSON = "application/json"

// Write answers with a whole body.
func Write(w http.ResponseWriter, status int, contentType string, body []byte) {
	h := w.Header()
	h["Content-Type"], h["Content-Length"] = []string{contentType}, []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone is no fault of the master's
}
