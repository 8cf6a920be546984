package history

import (
	"context"

	"github.com/opence-serverless/master/shared/store"
)

// Stamp names one reading of the history. Answers don't change until it does, so they may be kept under it.
type Stamp struct {
	time     int64
	revision store.Revision
}

// Stamp returns the present stamp, or not_found if the master keeps no history. That is usually one small read.
func (h *History) Stamp(ctx context.Context) (Stamp, error) {
	v, err := h.view(ctx)
	if err != nil {
		return Stamp{}, err
	}
	return Stamp{v.time.UnixNano(), v.revision}, nil
}
