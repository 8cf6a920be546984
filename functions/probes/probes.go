// Package probes answers /v1/probes/: it leases due probes to remote probers,
// takes their results, and tells anyone how probing stands.
package probes

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// workerRate is the requests a minute from one address. It is enough for
// thousands of probes, and an idle worker stays below a limiter's first write.
const workerRate = 1200

// The results of metrics.ProbeLeases.
const (
	served   = "served"
	rejected = "rejected"
)

type handler struct {
	store   store.Store
	now     func() time.Time
	secrets *config.Secrets
	metrics *metrics.Recorder
	monitor *health.Monitor
	leases  *probing.Leases
	limit   *ratelimit.Limiter
	guesses *ratelimit.Limiter // separate, so that wrong keys from a prober's address don't use up its limit
	pulses  health.PulseThrottle
	cached  cachedStatus
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{
		store: m.Store, now: m.Now, secrets: m.Secrets, metrics: m.Metrics, monitor: m.Monitor,
		leases: m.Probes.NewLeases(m.Key.ID()), limit: m.Limiter("probers' requests", workerRate),
		guesses: m.Limiter("requests with a wrong key", workerRate),
	}
	mux := api.NewMux(m.Web)
	mux.Handle("POST /v1/probes/acquire", h.acquire)
	mux.Handle("POST /v1/probes/submit", h.submit)
	mux.Handle("GET /v1/probes/status", api.Limited(m.ListLimit, h.status))
	return master.Function{Handler: mux}
}

// authenticate checks that a request is a remote prober's, and returns its body.
func (h *handler) authenticate(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	caller := api.CallerOf(r)
	if err := caller.RequireTLS(); err != nil {
		return nil, err
	}
	key, err := h.secrets.Get(r.Context(), config.ProberKey)
	if err != nil {
		return nil, err
	}
	if len(key) < config.MinProberKey {
		return nil, protocol.Refuse(protocol.CodeUnavailable,
			"this master takes no remote prober until its %s is set, to %d characters or more",
			config.ProberKey.Variable(), config.MinProberKey)
	}
	scheme, shown, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashed, so that the comparison's time doesn't give the key's length.
	want, got := sha256.Sum256([]byte(key)), sha256.Sum256([]byte(strings.TrimSpace(shown)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		if err := h.guesses.SpendAddress(r.Context(), caller.Address); err != nil {
			return nil, err
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, protocol.Refuse(protocol.CodeUnauthorized,
			"the bearer token is not this master's %s", config.ProberKey.Variable())
	}
	if err := h.limit.SpendAddress(r.Context(), caller.Address); err != nil {
		return nil, err
	}
	return api.ReadBody(r, protocol.MaxSubmission)
}

func (h *handler) acquire(w http.ResponseWriter, r *http.Request) error {
	body, err := h.authenticate(w, r)
	if err != nil {
		return err
	}
	req, err := protocol.ParseLeaseRequest(body)
	if err != nil {
		return err
	}
	if err := h.pulses.Beat(r.Context(), h.store, h.now(), req.Worker, req.CutOff); err != nil {
		return err
	}
	lease, err := h.leases.Acquire(r.Context(), req.Worker, req.Count)
	if err != nil {
		return err
	}
	h.count(metrics.ProbePackets, "malformed", req.Malformed)
	h.count(metrics.ProbePackets, "stray", req.Stray)
	return api.WriteJSON(w, http.StatusOK, lease)
}

func (h *handler) submit(w http.ResponseWriter, r *http.Request) error {
	body, err := h.authenticate(w, r)
	if err != nil {
		return err
	}
	submission, err := protocol.ParseSubmission(body)
	if err != nil {
		return err
	}
	taken, err := h.leases.Submit(r.Context(), submission)
	if protocol.CodeOf(err) == protocol.CodeBadLease {
		h.count(metrics.ProbeLeases, rejected, len(submission.Results))
	}
	if err != nil {
		return err
	}
	receipt := protocol.Receipt{OK: true, Served: len(taken), Rejected: len(submission.Results) - len(taken)}
	h.count(metrics.ProbeLeases, served, receipt.Served)
	h.count(metrics.ProbeLeases, rejected, receipt.Rejected)
	for _, result := range taken {
		h.metrics.Count(metrics.Probes, string(result))
	}
	return api.WriteJSON(w, http.StatusOK, receipt)
}

func (h *handler) count(family metrics.Family, result string, times int) {
	for range times {
		h.metrics.Count(family, result)
	}
}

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
	h.cached.Lock()
	defer h.cached.Unlock()
	now := h.now()
	if now.Sub(h.cached.readAt).Abs() < list.MaxAge {
		return h.cached.status, nil
	}
	status = protocol.ProbingStatus{OK: true, MasterTime: now.Unix()}
	status.Due, status.Leased, err = h.leases.PublicBacklog(ctx)
	if err != nil {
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
	h.cached.status, h.cached.readAt = status, now
	return status, nil
}
