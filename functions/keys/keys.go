// Package keys answers POST /v1/keys, by which a publisher adds a key.
package keys

import (
	"net/http"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// New returns the function.
func New(m *master.Master) master.Function {
	guard := m.Guard("key changes")
	mux := api.NewMux(m.Web)
	mux.Handle("POST /v1/keys", func(w http.ResponseWriter, r *http.Request) error {
		account, body, err := guard.Check(r)
		if err != nil {
			return err
		}
		if err := m.Registry.CheckAccount(account); err != nil {
			return err
		}
		key, err := protocol.ParseAddKey(body)
		if err != nil {
			return err
		}
		if err := m.Registry.AddKeyBy(r.Context(), account.Key, account.Publisher.Value.ID, key); err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusCreated, protocol.KeyAdded{OK: true, KeyID: key.ID(), Status: protocol.Active})
	})
	return master.Function{Handler: mux}
}
