package probes

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

// cachedStatus is the status as it was last read, so that a flood of requests costs no more reads than one.
type cachedStatus struct {
	sync.Mutex
	status protocol.ProbingStatus
	readAt time.Time
}

func (h *handler) status(w http.ResponseWriter, r *http.Request) error {
	status, err := h.currentStatus(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", api.ListCaching)
	return api.WriteJSON(w, http.StatusOK, status)
}

func (h *handler) currentStatus(ctx context.Context) (status protocol.ProbingStatus, err error) {
	h.last.Lock()
	defer h.last.Unlock()
	now := h.now()
	if now.Sub(h.last.readAt).Abs() < list.MaxAge {
		return h.last.status, nil
	}
	status = protocol.ProbingStatus{OK: true, MasterTime: now.Unix()}
	if status.Due, status.Leased, err = h.leases.Backlog(ctx); err != nil {
		return status, err
	}
	h.metrics.Flush(ctx)
	totals, err := metrics.Totals(ctx, h.store)
	if err != nil {
		return status, err
	}
	status.Served = totals[metrics.Series{Family: metrics.ProbeLeases, Result: served}]
	status.Rejected = totals[metrics.Series{Family: metrics.ProbeLeases, Result: rejected}]
	report, err := h.monitor.Report(ctx)
	if err != nil {
		return status, err
	}
	status.Probers = slices.DeleteFunc(report.Pulses, func(p protocol.HealthPulse) bool { return !health.IsProber(p.Name) })
	h.last.status, h.last.readAt = status, now
	return status, nil
}
