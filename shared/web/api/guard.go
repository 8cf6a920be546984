package api

import (
	"net/http"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// Guard checks the requests of a signed route that has rate limits of its own.
type Guard struct {
	Verifier         *Verifier
	ByAddress, ByKey *ratelimit.Limiter
}

// Check checks a request, in the order of a publish's checks, and returns its account and body.
func (g *Guard) Check(r *http.Request) (registry.Account, []byte, error) {
	caller := CallerOf(r)
	if err := caller.RequireTLS(); err != nil {
		return registry.Account{}, nil, err
	}
	if err := g.ByAddress.SpendAddress(r.Context(), caller.Address); err != nil {
		return registry.Account{}, nil, err
	}
	body, err := ReadBody(r, protocol.MaxBody)
	if err != nil {
		return registry.Account{}, nil, err
	}
	account, err := g.Verifier.Authenticate(r, body)
	if err != nil {
		return registry.Account{}, nil, err
	}
	return account, body, g.ByKey.Spend(r.Context(), string(account.Key.ID()))
}
