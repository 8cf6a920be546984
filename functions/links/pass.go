package links

import (
	"net/http"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// pass gives a linked key a new pass.
func (h *handler) pass(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	request, err := protocol.ToGetPass.Verify(r.URL.Query(), h.identity.KeyID(), h.now().Unix())
	if err != nil {
		return err
	}
	if err := h.passLimit.Spend(request.Key.String()); err != nil {
		return err
	}
	pass, err := h.accounts.Pass(ctx, request.Key)
	if err != nil {
		return err
	}
	key, err := h.identity.SecretKey(ctx)
	if err != nil {
		return err
	}
	api.Write(w, http.StatusOK, "application/octet-stream", pass.Sign(key))
	return nil
}
