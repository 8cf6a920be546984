// Package publish answers /v1/servers/{id}: a game server's publishes and
// closes, and anyone's request for one listed server.
package publish

import (
	"cmp"
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

type handler struct {
	*master.Master
	// Apart, so that an address which has spent its publishes can still close.
	publishes, closes *ratelimit.Limiter
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{m,
		m.Limiter("publishes from this address", m.Settings.PublishRate),
		m.Limiter("closes from this address", m.Settings.PublishRate),
	}
	mux := api.NewMux(m.Web)
	mux.Handle("PUT /v1/servers/{id}", h.answering(h.put))
	mux.Handle("DELETE /v1/servers/{id}", h.answering(h.delete))
	mux.Handle("GET /v1/servers/{id}", api.Limited(m.ListLimit, h.get))
	return master.Function{Handler: mux}
}

// answering wraps a publish or a close with its first check, its count and its answer.
func (h *handler) answering(take func(*http.Request, servers.Request) (protocol.PublishAnswer, error)) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller := api.CallerOf(r)
		req := servers.Request{ID: protocol.ServerID(r.PathValue("id")), Arrival: h.Servers.Arrive(caller.Arrived), Source: caller.Address, Relayed: caller.Relayed}
		var answer protocol.PublishAnswer
		err := caller.RequireTLS()
		if err == nil {
			answer, err = take(r, req)
		}
		h.Metrics.Count(metrics.Publishes, cmp.Or(string(protocol.CodeOf(err)), "ok"))
		switch {
		case err != nil:
			return err
		case answer.Probe == protocol.ProbePending:
			return api.WriteJSON(w, http.StatusAccepted, answer)
		default:
			return api.WriteJSON(w, http.StatusOK, answer)
		}
	}
}

func (h *handler) put(r *http.Request, req servers.Request) (answer protocol.PublishAnswer, err error) {
	// The body says which budget the request spends, so it is read first, and
	// its faults are reported in their turn.
	data, badSize := api.ReadBody(r, protocol.MaxBody)
	body, badSchema := protocol.ParsePublish(data)
	budget := h.publishes
	if body.Closed {
		budget = h.closes
	}
	if err := cmp.Or(budget.SpendAddress(r.Context(), req.Source), badSize); err != nil {
		return answer, err
	}
	if err := h.authenticate(r, data, &req); err != nil {
		return answer, err
	}
	if err := h.Registry.Admit(req.Account); err != nil {
		return answer, err
	}
	if err = badSchema; err == nil {
		answer, err = h.Servers.Publish(r.Context(), req, body)
	}
	if err != nil && !body.Closed {
		h.Servers.RecordRefusal(r.Context(), req, body.Instance, err)
	}
	return answer, err
}

func (h *handler) delete(r *http.Request, req servers.Request) (answer protocol.PublishAnswer, err error) {
	data, badSize := api.ReadBody(r, protocol.MaxBody)
	if err := cmp.Or(h.closes.SpendAddress(r.Context(), req.Source), badSize); err != nil {
		return answer, err
	}
	if err := h.authenticate(r, data, &req); err != nil {
		return answer, err
	}
	if err := h.Registry.Admit(req.Account); err != nil && protocol.CodeOf(err) != protocol.CodePublisherSuspended {
		return answer, err
	}
	return h.Servers.Delete(r.Context(), req)
}

func (h *handler) authenticate(r *http.Request, body []byte, req *servers.Request) (err error) {
	id := req.ID
	if !id.Valid() {
		id = "invalid" // refused later, but it must not become a storage key
	}
	req.Account, req.Nonce, err = h.Verifier.Authenticate(r, body, func(publisher protocol.PublisherID) store.Key {
		return servers.Ref{Publisher: publisher, ID: id}.Key()
	})
	return err
}

func (h *handler) get(w http.ResponseWriter, r *http.Request) error {
	h.Metrics.Count(metrics.ListRequests, "")
	snapshot, err := h.List.Snapshot(r.Context())
	if err != nil {
		return err
	}
	entry, listed := snapshot.Find(protocol.ServerID(r.PathValue("id")))
	if !listed {
		return protocol.Refuse(protocol.CodeNotFound, "no such server is listed")
	}
	signed, err := api.SignJSON(r.Context(), h.BodySigner, protocol.OneServer{Envelope: h.BodySigner.Envelope(snapshot.Time), Server: entry}, snapshot.Time)
	if err != nil {
		return err
	}
	signed.Serve(w, r, api.ListCaching)
	return nil
}
