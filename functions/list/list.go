// Package list answers what anyone may ask: the list, one server, a publisher's card, what
// the master is, its health and its metrics.
package list

import (
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

type handler struct {
	list     *list.Cache
	registry *registry.Registry
	signer   *api.Signer
	metrics  *metrics.Recorder
	settings *config.Settings
	key      protocol.PublicKey
	now      func() time.Time

	// The list as the game asks for it has a budget of its own, which no search or page spends.
	gameLimit, searchLimit *ratelimit.Limiter
	bodies                 bodies
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{
		list: m.List, registry: m.Registry, signer: m.BodySigner, metrics: m.Metrics,
		settings: m.Settings, key: m.Key, now: m.Now,
		gameLimit: m.Limiter("requests for the whole list", m.Settings.ListRate), searchLimit: m.ListLimit,
	}
	health := &healthReader{monitor: m.Monitor, list: m.List, log: m.Log, now: m.Now}
	exporter := &exporter{
		health: health, list: m.List, registry: m.Registry, metrics: m.Metrics, store: m.Store, log: m.Log, now: m.Now,
	}
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/servers", h.servers)
	mux.Handle("GET /v1/servers/{id}", api.Limited(m.ListLimit, h.oneServer))
	mux.Handle("GET /v1/publishers/{id}", api.Limited(m.ListLimit, h.card))
	mux.Handle("GET /metrics", api.Limited(m.ListLimit, exporter.serve))
	mux.Handle("GET /v1/master", h.about)
	mux.Handle("GET /healthz", health.serve)
	mux.Handle("/v1/applications", applyInDiscord)
	mux.Handle("/v1/applications/{rest...}", applyInDiscord)
	return master.Function{Handler: mux}
}

func (h *handler) servers(w http.ResponseWriter, r *http.Request) error {
	filter, filterErr := list.ParseFilter(r.URL.Query())
	limit := h.gameLimit
	if filterErr != nil || filter.Search != "" || filter.Region != "" || filter.Publisher != "" {
		limit = h.searchLimit
	}
	if err := limit.SpendAddress(r.Context(), api.CallerOf(r).Address); err != nil {
		return err
	}
	h.metrics.Count(metrics.ListRequests, "")
	if filterErr != nil {
		return filterErr
	}
	snapshot, err := h.list.Snapshot(r.Context())
	if err != nil {
		return err
	}
	signed, err := h.bodies.get(snapshot, filter, func() (*api.Signed, error) {
		body := protocol.List{Envelope: h.signer.Envelope(snapshot.Time), Servers: snapshot.Select(filter)}
		return api.SignJSON(r.Context(), h.signer, body, snapshot.Time)
	})
	if err != nil {
		return err
	}
	signed.Serve(w, r, api.ListCaching)
	return nil
}

func (h *handler) oneServer(w http.ResponseWriter, r *http.Request) error {
	h.metrics.Count(metrics.ListRequests, "")
	snapshot, err := h.list.Snapshot(r.Context())
	if err != nil {
		return err
	}
	entry, listed := snapshot.Find(protocol.ServerID(r.PathValue("id")))
	if !listed {
		return protocol.Refuse(protocol.CodeNotFound, "no such server is listed")
	}
	body := protocol.OneServer{Envelope: h.signer.Envelope(snapshot.Time), Server: entry}
	signed, err := api.SignJSON(r.Context(), h.signer, body, snapshot.Time)
	if err != nil {
		return err
	}
	signed.Serve(w, r, api.ListCaching)
	return nil
}

func (h *handler) card(w http.ResponseWriter, r *http.Request) error {
	p, err := h.registry.Publisher(r.Context(), protocol.PublisherID(r.PathValue("id")))
	if err != nil {
		return err
	}
	status := h.registry.Standing(p).Status
	if status == "" {
		return protocol.Refuse(protocol.CodeNotFound, "there is no publisher %q", p.ID)
	}
	snapshot, err := h.list.Snapshot(r.Context())
	if err != nil {
		return err
	}
	if snapshot.Rules.Match(p.Name, p.ID) != nil {
		return protocol.Refuse(protocol.CodeNotFound, "this publisher is not shown")
	}
	return api.WriteJSON(w, http.StatusOK, protocol.PublisherCard{
		OK: true, PublisherInfo: p.Info(), Status: status, Servers: len(snapshot.OfPublisher(p.ID)),
	})
}

func (h *handler) about(w http.ResponseWriter, _ *http.Request) error {
	s := h.settings
	about := protocol.About{
		OK: true, Protocol: protocol.Version, Version: master.Version, Contact: s.Contact, DataPolicy: s.DataPolicy,
		Probe: s.Probe, Interval: protocol.PublishInterval, TTL: protocol.TTL, DefaultQuota: s.DefaultQuota,
		Limits: protocol.Limits{
			BodyBytes: protocol.MaxBody, ListEntries: protocol.MaxListEntries, ActiveKeys: protocol.MaxActiveKeys,
			ListsPerMinute: s.ListRate, PublishesPerMinute: s.PublishRate,
			PublishMinInterval: s.PublishMinInterval.Seconds(),
		},
	}
	about.Master.MasterInfo, about.Master.PublicKey = h.signer.Envelope(h.now()).Master, h.key
	return api.WriteJSON(w, http.StatusOK, about)
}

func applyInDiscord(http.ResponseWriter, *http.Request) error {
	return protocol.Refuse(protocol.CodeApplicationsByDiscord,
		"this master takes no applications through its API: its /apply page says how to apply")
}
