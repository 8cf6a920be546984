package list

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

// healthMaxAge is how long one reading of the master's health is used. That limits the reads of
// /healthz without a rate limit, whose counters a stranger could make the master write.
const healthMaxAge = time.Second

// healthReader serves /healthz.
type healthReader struct {
	monitor *health.Monitor
	list    *list.Cache
	log     *slog.Logger
	now     func() time.Time

	mu     sync.Mutex
	last   condition
	readAt time.Time
}

// condition is one reading of the master's health.
type condition struct {
	report  protocol.Health // with no pulses if they could not be read
	failure health.Cause    // why the master can't take publishes, if so
}

func (h *healthReader) serve(w http.ResponseWriter, r *http.Request) error {
	current := h.current(r.Context())
	if current.failure != "" {
		refusal := protocol.Refuse(protocol.CodeInternal, "%s", current.failure.Explain())
		api.WriteError(w, http.StatusServiceUnavailable, refusal, h.now())
		return nil
	}
	current.report.Caller = api.CallerOf(r).Origin()
	return api.WriteJSON(w, http.StatusOK, current.report)
}

func (h *healthReader) current(ctx context.Context) condition {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.now().Sub(h.readAt).Abs() >= healthMaxAge {
		h.last = h.read(ctx)
		h.readAt = h.now()
	}
	return h.last
}

func (h *healthReader) read(ctx context.Context) (c condition) {
	var err error
	c.report, err = h.monitor.Report(ctx)
	if err == nil {
		c.failure, err = h.monitor.WriteFailure(ctx)
	}
	switch {
	case err != nil:
		h.log.Error("the database does not answer", "error", err)
		c.failure = health.CauseOfRead(err)
	case c.failure == health.WriteCheckOverdue && h.tookPublishLately(ctx):
		c.failure = "" // only the check has stopped
	}
	return c
}

func (h *healthReader) tookPublishLately(ctx context.Context) bool {
	snapshot, err := h.list.Snapshot(ctx)
	return err == nil && slices.ContainsFunc(snapshot.Entries, func(e protocol.Entry) bool {
		return h.now().Unix()-e.Updated <= protocol.PublishInterval
	})
}
