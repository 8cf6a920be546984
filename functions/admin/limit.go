package admin

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"sync"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// tokenLimit limits the wrong links and cookies from an address, each of which costs a read.
type tokenLimit struct {
	wrong *ratelimit.Limiter
	// good holds the hashes of tokens that this process has found good, so that a flood
	// from an admin's address doesn't sign them out. It only lets a token be looked up.
	good sync.Map
}

// check calls lookUp, which reads token from the store, unless the caller has sent too many wrong ones.
func (l *tokenLimit) check(req *request, token sessions.Token, lookUp func() error) error {
	if !token.Valid() {
		return lookUp() // it is refused without a read
	}
	address, hash := api.CallerOf(req.raw).Address, sha256.Sum256([]byte(token))
	if _, good := l.good.Load(hash); !good {
		if err := l.wrong.RefusingAddress(address); err != nil {
			return err
		}
	}
	err := lookUp()
	switch {
	case err == nil:
		l.good.Store(hash, true)
	case errors.Is(err, sessions.ErrNoSession), errors.Is(err, sessions.ErrBadLink):
		l.good.Delete(hash)
		return cmp.Or(l.wrong.SpendAddress(req.ctx, address), err)
	}
	return err
}
