// Package publish takes game servers' publishes and closes, at /v1/servers/{id}.
package publish

import (
	"cmp"
	"context"
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/web/api"
)

type handler struct {
	servers *servers.Servers
	metrics *metrics.Recorder
	standby standby
	// Two budgets, so that a key which has used up its publishes can still close.
	publishes, closes *api.Guard
}

// New returns the function. Its job checks that a publish could be stored, with the same role as the handler's.
func New(m *master.Master) master.Function {
	h := &handler{
		servers: m.Servers, metrics: m.Metrics,
		standby:   standby{start: m.StartStandby, store: m.Store, now: m.Now, log: m.Log},
		publishes: m.Guard("publishes"), closes: m.Guard("closes"),
	}
	mux := api.NewMux(m.Web)
	mux.Handle("PUT /v1/servers/{id}", h.handle(h.put))
	mux.Handle("DELETE /v1/servers/{id}", h.handle(h.delete))
	check := func(ctx context.Context) error { return m.Monitor.CheckWrites(ctx, routes.Publish.Schedule.Every) }
	return master.Function{Handler: mux, Job: check}
}

// handle does what a PUT and a DELETE share: it requires TLS, counts the result, and writes the answer.
func (h *handler) handle(take func(*http.Request, servers.Request) (protocol.PublishAnswer, error)) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		caller := api.CallerOf(r)
		req := servers.Request{
			ID: protocol.ServerID(r.PathValue("id")), Arrival: h.servers.ArrivalAt(caller.Arrived),
			Source: caller.Source(), Relayed: caller.Relayed,
		}
		var answer protocol.PublishAnswer
		err := caller.RequireTLS()
		if err == nil {
			answer, err = take(r, req)
		}
		h.metrics.Count(metrics.Publishes, cmp.Or(string(protocol.CodeOf(err)), "ok"))
		switch {
		case err != nil:
			return err
		case answer.Probe == protocol.ProbePending:
			h.standby.startIfNeeded(r.Context())
			return api.WriteJSON(w, http.StatusAccepted, answer)
		default:
			return api.WriteJSON(w, http.StatusOK, answer)
		}
	}
}

func (h *handler) put(r *http.Request, req servers.Request) (answer protocol.PublishAnswer, err error) {
	// The body says which limit applies, so it is parsed first. Its errors wait their turn in the protocol's order.
	data, sizeErr := api.ReadBody(r, protocol.MaxBody)
	body, parseErr := protocol.ParsePublish(data)
	guard := h.publishes
	if body.Closed {
		guard = h.closes
	}
	req.Signer, req.Nonce, err = guard.CheckSignature(r, data, sizeErr)
	if err != nil {
		return answer, err
	}
	return h.servers.Publish(r.Context(), req, body, parseErr)
}

func (h *handler) delete(r *http.Request, req servers.Request) (answer protocol.PublishAnswer, err error) {
	data, sizeErr := api.ReadBody(r, protocol.MaxBody)
	req.Signer, req.Nonce, err = h.closes.CheckSignature(r, data, sizeErr)
	if err != nil {
		return answer, err
	}
	return h.servers.Delete(r.Context(), req)
}
