package api

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
)

// Env is what every mux needs, whether it answers with JSON or with pages.
type Env struct {
	Settings *config.Settings
	Log      *slog.Logger
	Metrics  *metrics.Recorder
	Now      func() time.Time
	Version  string
}

// Handler answers a request, or returns the error to answer it with.
type Handler func(http.ResponseWriter, *http.Request) error

// Run calls the handler, and returns a panic as an error.
func (h Handler) Run(w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return h(w, r)
}

// RequestLog returns the log for lines about r. They name its route and never
// its URL, which may hold a sign-in link.
func (e *Env) RequestLog(r *http.Request) *slog.Logger {
	log := e.Log.With("method", r.Method, "route", r.Pattern)
	if e.Settings.LogAddresses {
		log = log.With("address", CallerOf(r).Address)
	}
	return log
}

// Refusal returns what to tell the caller about err, and whether err itself was
// a refusal. Any other error is logged, and the caller is told only fallback.
func (e *Env) Refusal(r *http.Request, err error, fallback string) (*protocol.Error, bool) {
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		return refusal, true
	}
	e.RequestLog(r).Error("a request failed", "error", err)
	return protocol.Refuse(protocol.CodeInternal, "%s", fallback), false
}
