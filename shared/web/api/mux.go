// Package api is what the JSON routes share: who is calling, signed requests,
// signed answers, and the one place where an error becomes an answer.
package api

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Mux routes one function's JSON requests. It never redirects, since the path
// is signed, and answers not_found for whatever it doesn't know.
type Mux struct {
	env    *Env
	routes *http.ServeMux
}

// NewMux returns a mux with no routes.
func NewMux(env *Env) *Mux {
	mux := &Mux{env: env, routes: http.NewServeMux()}
	mux.Handle("/", func(http.ResponseWriter, *http.Request) error { return errNoRoute })
	return mux
}

var errNoRoute = protocol.Refuse(protocol.CodeNotFound, "this master has no such endpoint")

// Handle adds a route. The pattern is http.ServeMux's, and must not end with a slash.
func (mux *Mux) Handle(pattern string, handler Handler) {
	mux.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := handler.Run(w, r); err != nil {
			mux.fail(w, r, err)
		}
	})
}

// requestTimeout bounds a request's work, within CloudFront's 30 s.
const requestTimeout = 20 * time.Second

// Detach returns r with a deadline of its own, so that it goes on when its caller
// disconnects. A stopping game hangs up before its close is done, and a caller
// that has only stopped sending looks the same but still awaits its answer.
func Detach(r *http.Request) (*http.Request, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), requestTimeout)
	return r.WithContext(ctx), cancel
}

var commonHeaders = http.Header{
	"Access-Control-Allow-Origin":   {"*"},
	"Access-Control-Expose-Headers": {"Signature, Signature-Key, Signature-Time, ETag, Retry-After"},
	"X-Content-Type-Options":        {"nosniff"},
}

func (mux *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, cancel := Detach(r)
	defer cancel()

	h := w.Header()
	maps.Copy(h, commonHeaders)
	switch {
	case r.Method == http.MethodOptions:
		h.Set("Access-Control-Allow-Methods", "GET, HEAD")
		h.Set("Access-Control-Allow-Headers", "If-None-Match, Cache-Control")
		h.Set("Access-Control-Max-Age", "86400")
		w.WriteHeader(http.StatusNoContent)
	case strings.Contains(r.URL.Path, "//") || strings.TrimSuffix(r.URL.Path, "/") != path.Clean(r.URL.Path):
		mux.fail(w, r, errNoRoute)
	default:
		mux.routes.ServeHTTP(w, r)
	}
	// Here, because a Lambda function is frozen once it has answered.
	mux.env.Metrics.FlushIfDue(r.Context())
}

func (mux *Mux) fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal, refused := mux.env.Refusal(r, err, "something went wrong in the master: ask again shortly")
	if refused {
		level := slog.LevelDebug
		if mux.env.Settings.LogAddresses && refusal.Code != protocol.CodeRateLimited {
			level = slog.LevelInfo
		}
		mux.env.RequestLog(r).Log(r.Context(), level, "a request was refused", "code", refusal.Code)
	}
	WriteError(w, refusal.Code.Status(), refusal, mux.env.Now())
}

// ReadBody returns a request's body, or too_large as soon as it passes limit.
func ReadBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error { return protocol.Refuse(protocol.CodeTooLarge, "the body is over %d bytes", limit) }
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	switch {
	case int64(len(body)) > limit:
		return nil, tooLarge()
	case err != nil: // its text has the caller's address
		return nil, protocol.Refuse(protocol.CodeSchema, "the body was cut off, or came too slowly")
	}
	return body, nil
}
