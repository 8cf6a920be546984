// Package me answers GET /v1/me: the status of a key, its publisher and its servers.
package me

import (
	"context"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/web/api"
)

type handler struct {
	guard    *api.Guard
	registry *registry.Registry
	status   *status.Reporter
	now      func() time.Time
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{guard: m.Guard("status requests"), registry: m.Registry, status: m.Status, now: m.Now}
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/me", h.me)
	return master.Function{Handler: mux}
}

func (h *handler) me(w http.ResponseWriter, r *http.Request) error {
	account, _, err := h.guard.Check(r)
	if err != nil {
		return err
	}
	me := protocol.Me{OK: true, KeyID: account.Key.ID(), MasterTime: h.now().Unix()}
	if a := account.Application; !account.Publisher.Exists() {
		me.Status = a.Status
		me.Application = &protocol.MeApplication{ID: a.ID, Status: a.Status, Reason: a.Reason, Created: a.Created}
		return api.WriteJSON(w, http.StatusOK, me)
	}
	if err := h.registry.CheckAccount(account); protocol.CodeOf(err) == protocol.CodeKeyRevoked {
		return err
	}
	me.Publisher, err = h.describe(r.Context(), account)
	if err != nil {
		return err
	}
	me.Status = me.Publisher.Status
	return api.WriteJSON(w, http.StatusOK, me)
}

func (h *handler) describe(ctx context.Context, account registry.Account) (*protocol.MePublisher, error) {
	p := account.Publisher.Value
	reports, err := h.status.Reports(ctx, p.ID)
	if err != nil {
		return nil, err
	}
	standing := h.registry.Standing(p)
	described := &protocol.MePublisher{
		PublisherInfo: p.Info(), Status: standing.Status, Reason: standing.Reason, Quota: standing.Quota,
		Origin: p.Origin, Keys: []protocol.MeKey{}, Servers: []protocol.MeServer{}, Inactive: []protocol.MeServer{},
	}
	// A key's last use comes from its servers, so that a heartbeat needn't write it.
	lastUsed := map[protocol.PublicKey]int64{account.Key: h.now().Unix()}
	for _, report := range reports {
		lastUsed[report.Server.Key] = max(lastUsed[report.Server.Key], report.Server.Updated)
		if report.Live {
			described.Servers = append(described.Servers, report.Public())
		} else {
			described.Inactive = append(described.Inactive, report.Public())
		}
	}
	for _, k := range p.Keys {
		if word := h.registry.KeyStanding(p, k.PublicKey); word.Status != "" {
			described.Keys = append(described.Keys, protocol.MeKey{
				KeyID: k.PublicKey.ID(), PublicKey: k.PublicKey, Status: word.Status,
				Updated: word.Updated, LastUsed: lastUsed[k.PublicKey],
			})
		}
	}
	return described, nil
}
