package admin

import (
	"cmp"
	"errors"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// tokenLimit limits the wrong links and cookies from an address, each of which costs a read.
type tokenLimit struct {
	wrong *ratelimit.Limiter
	known *sessions.Known // so that a flood from an admin's address doesn't keep them out
}

// check calls lookUp, which reads token from the store, unless it is one more of too many wrong ones.
func (l *tokenLimit) check(req *request, token sessions.Token, lookUp func() error) error {
	if !token.Valid() {
		return lookUp() // it is refused without a read
	}
	address := api.CallerOf(req.raw).Address
	if refusal := l.wrong.RefusingAddress(address); refusal != nil {
		if known, err := l.known.Has(req.ctx, token); !known {
			return cmp.Or(err, refusal)
		}
	}
	err := lookUp()
	if errors.Is(err, sessions.ErrNoSession) || errors.Is(err, sessions.ErrBadLink) {
		return cmp.Or(l.wrong.SpendAddress(req.ctx, address), err)
	}
	return err
}
