package api

import (
	"net/http"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
)

// Limited returns next behind a limit by the caller's address.
func Limited(limit *ratelimit.Limiter, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := limit.SpendAddress(r.Context(), CallerOf(r).Address); err != nil {
			return err
		}
		return next(w, r)
	}
}
