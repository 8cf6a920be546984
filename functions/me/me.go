// Package me answers GET /v1/me: how a key, its publisher and its servers stand.
package me

import (
	"context"
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/web/api"
)

// New returns the function.
func New(m *master.Master) master.Function {
	guard := m.Guard("status requests")
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/me", func(w http.ResponseWriter, r *http.Request) error {
		account, _, err := guard.Check(r)
		if err != nil {
			return err
		}
		me := protocol.Me{OK: true, KeyID: account.Key.ID(), MasterTime: m.Now().Unix()}
		if a := account.Application; !account.Publisher.Exists() {
			me.Status, me.Application = a.Status, &protocol.MeApplication{ID: a.ID, Status: a.Status, Reason: a.Reason, Created: a.Created}
			return api.WriteJSON(w, http.StatusOK, me)
		}
		if err := m.Registry.CheckAccount(account); protocol.CodeOf(err) == protocol.CodeKeyRevoked {
			return err
		}
		if me.Publisher, err = describe(r.Context(), m, account); err != nil {
			return err
		}
		me.Status = me.Publisher.Status
		return api.WriteJSON(w, http.StatusOK, me)
	})
	return master.Function{Handler: mux}
}

func describe(ctx context.Context, m *master.Master, account registry.Account) (*protocol.MePublisher, error) {
	p := account.Publisher.Value
	reports, err := m.Status.Reports(ctx, p.ID)
	if err != nil {
		return nil, err
	}
	standing := m.Registry.Standing(p)
	described := &protocol.MePublisher{
		PublisherInfo: p.Info(), Status: standing.Status, Reason: standing.Reason, Quota: standing.Quota, Origin: p.Origin,
		Keys: []protocol.MeKey{}, Servers: []protocol.MeServer{}, Inactive: []protocol.MeServer{},
	}
	// A key's last use is read off its servers, so that a heartbeat needn't write it.
	lastUsed := map[protocol.PublicKey]int64{account.Key: m.Now().Unix()}
	for _, report := range reports {
		lastUsed[report.Server.Key] = max(lastUsed[report.Server.Key], report.Server.Updated)
		if report.Live {
			described.Servers = append(described.Servers, report.Public())
		} else {
			described.Inactive = append(described.Inactive, report.Public())
		}
	}
	for _, k := range p.Keys {
		if word := m.Registry.KeyStanding(p, k.PublicKey); word.Status != "" {
			described.Keys = append(described.Keys, protocol.MeKey{
				KeyID: k.PublicKey.ID(), PublicKey: k.PublicKey, Status: word.Status, Updated: word.Updated, LastUsed: lastUsed[k.PublicKey],
			})
		}
	}
	return described, nil
}
