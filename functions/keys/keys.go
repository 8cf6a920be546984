// Package keys answers POST /v1/keys, by which a publisher adds a key.
package keys

import (
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/web/api"
)

type handler struct {
	guard    *api.Guard
	registry *registry.Registry
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{guard: m.Guard("key changes"), registry: m.Registry}
	mux := api.NewMux(m.Web)
	mux.Handle("POST /v1/keys", h.addKey)
	return master.Function{Handler: mux}
}

func (h *handler) addKey(w http.ResponseWriter, r *http.Request) error {
	account, body, err := h.guard.Check(r)
	if err != nil {
		return err
	}
	if err := h.registry.CheckAccount(account); err != nil {
		return err
	}
	key, err := protocol.ParseAddKey(body)
	if err != nil {
		return err
	}
	if err := h.registry.AddKeyBy(r.Context(), account.Key, account.Publisher.Value.ID, key); err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, protocol.KeyAdded{OK: true, KeyID: key.ID(), Status: protocol.Active})
}
