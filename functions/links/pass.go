package links

import (
	"cmp"
	"net/http"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// pass gives a linked key a new pass.
func (h *handler) pass(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	request, verifyErr := protocol.ToGetPass.Verify(r.URL.Query(), h.identity.KeyID(), h.now().Unix())
	limit := h.signedPassLimit
	if verifyErr != nil {
		limit = h.unsignedPassLimit
	}
	if err := cmp.Or(limit.SpendAddress(ctx, api.CallerOf(r).Address), verifyErr); err != nil {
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
