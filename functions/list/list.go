// Package list answers what anyone may ask: the list, a publisher's card, what
// the master is, its health and its metrics.
package list

import (
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

type handler struct {
	*master.Master
	bodies     bodies
	exposition exposition
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{Master: m}
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/servers", api.Limited(m.ListLimit, h.list))
	mux.Handle("GET /v1/publishers/{id}", api.Limited(m.ListLimit, h.card))
	mux.Handle("GET /metrics", api.Limited(m.ListLimit, h.metrics))
	mux.Handle("GET /v1/master", h.about)
	mux.Handle("GET /healthz", h.health)
	mux.Handle("/v1/applications", gone)
	mux.Handle("/v1/applications/{rest...}", gone)
	return master.Function{Handler: mux}
}

func (h *handler) list(w http.ResponseWriter, r *http.Request) error {
	h.Metrics.Count(metrics.ListRequests, "")
	filter, err := list.ParseFilter(r.URL.Query())
	if err != nil {
		return err
	}
	snapshot, err := h.List.Snapshot(r.Context())
	if err != nil {
		return err
	}
	signed, err := h.bodies.get(snapshot, filter, func() (*api.Signed, error) {
		list := protocol.List{Envelope: h.BodySigner.Envelope(snapshot.Time), Servers: snapshot.Select(filter)}
		return api.SignJSON(r.Context(), h.BodySigner, list, snapshot.Time)
	})
	if err != nil {
		return err
	}
	signed.Serve(w, r, api.ListCaching)
	return nil
}

func (h *handler) card(w http.ResponseWriter, r *http.Request) error {
	p, err := h.Registry.Publisher(r.Context(), protocol.PublisherID(r.PathValue("id")))
	if err != nil {
		return err
	}
	status := h.Registry.Standing(p).Status
	if status == "" {
		return protocol.Refuse(protocol.CodeNotFound, "there is no publisher %q", p.ID)
	}
	snapshot, err := h.List.Snapshot(r.Context())
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, protocol.PublisherCard{OK: true, PublisherInfo: p.Info(), Status: status, Servers: len(snapshot.OfPublisher(p.ID))})
}

func (h *handler) about(w http.ResponseWriter, _ *http.Request) error {
	s := h.Settings
	about := protocol.About{
		OK: true, Protocol: protocol.Version, Version: master.Version, Contact: s.Contact, DataPolicy: s.DataPolicy,
		Probe: s.Probe, Interval: protocol.PublishInterval, TTL: protocol.TTL, DefaultQuota: s.DefaultQuota,
		Limits: protocol.Limits{
			BodyBytes: protocol.MaxBody, ListEntries: protocol.MaxListEntries, ActiveKeys: protocol.MaxActiveKeys,
			ListsPerMinute: s.ListRate, PublishesPerMinute: s.PublishRate, PublishMinInterval: s.PublishMinInterval.Seconds(),
		},
	}
	about.Master.MasterInfo, about.Master.PublicKey = h.BodySigner.Envelope(h.Now()).Master, h.Key
	return api.WriteJSON(w, http.StatusOK, about)
}

func (h *handler) health(w http.ResponseWriter, r *http.Request) error {
	health, err := h.Health(r.Context())
	if err != nil {
		h.Log.Error("the store does not answer", "error", err)
		api.WriteError(w, http.StatusServiceUnavailable, protocol.Refuse(protocol.CodeInternal, "the master's store does not answer"), h.Now())
		return nil
	}
	return api.WriteJSON(w, http.StatusOK, health)
}

func gone(http.ResponseWriter, *http.Request) error {
	return protocol.Refuse(protocol.CodeApplicationsByDiscord, "apply with the /apply command in this master's Discord server: its /apply page has the invite")
}
