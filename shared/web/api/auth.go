package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// nonceLife outlasts the 600 s in which one signed time passes the clock's check.
const nonceLife = 660 * time.Second

// Claim is a request's header, with its form and its time checked.
type Claim struct {
	protocol.Authorization
	m       *master.Master
	request protocol.Request
}

// ReadClaim makes the first two checks of a signed request.
func ReadClaim(m *master.Master, r *http.Request, body []byte) (Claim, error) {
	header, err := protocol.ParseAuthorization(r.Header.Get("Authorization"))
	if err != nil {
		return Claim{}, err
	}
	request := protocol.Request{Master: m.Key.ID(), Method: r.Method, Path: CallerOf(r).Path, Body: body}
	return Claim{header, m, request}, protocol.CheckClock(header.Time, m.Now().Unix(), protocol.MaxSkew)
}

// Verify checks that key signed the request.
func (c Claim) Verify(key protocol.PublicKey) error { return c.request.Verify(key, c.Authorization) }

// Spend uses up the nonce of a verified request, or returns replay.
func (c Claim) Spend(ctx context.Context) error {
	unused := store.Item{Key: store.Key{Kind: store.Nonce, Shard: c.Nonce.String(), Sort: string(c.Key)}}
	put := unused.Replace(nil, c.m.Now().Add(nonceLife).Unix())
	return store.Retry(ctx, func() error {
		err := store.Apply(ctx, c.m.Store, put)
		if errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrBusy) {
			return protocol.Refuse(protocol.CodeReplay, "this nonce has been used: send each request with a new one")
		}
		return err
	})
}

// Authenticate makes every check of a publisher's or an applicant's signed
// request, and reads the key's account in the same round trip as it spends
// the nonce. beside is as in registry.Account.
func Authenticate(m *master.Master, r *http.Request, body []byte, beside func(protocol.PublisherID) store.Key) (registry.Account, protocol.Nonce, error) {
	ctx := r.Context()
	claim, err := ReadClaim(m, r, body)
	if err != nil {
		return registry.Account{}, protocol.Nonce{}, err
	}
	owner, err := m.Registry.Identify(ctx, claim.Key)
	if err == nil {
		err = claim.Verify(owner.PublicKey)
	}
	if err != nil {
		return registry.Account{}, protocol.Nonce{}, err
	}
	spent := make(chan error, 1)
	go func() { spent <- claim.Spend(ctx) }()
	account, err := m.Registry.Account(ctx, owner, beside)
	return account, claim.Nonce, cmp.Or(err, <-spent)
}

// Gate guards a signed route that has budgets of its own, by address and by key.
type Gate struct {
	m                *master.Master
	byAddress, byKey *ratelimit.Limiter
}

// NewGate returns a gate with the publish rate. what names its requests, in the plural.
func NewGate(m *master.Master, what string) *Gate {
	return &Gate{m, m.Limiter(what+" from this address", m.Settings.PublishRate), m.Limiter(what+" with this key", m.Settings.PublishRate)}
}

// Pass checks a request, in the order of a publish's checks, and returns its account and body.
func (g *Gate) Pass(r *http.Request) (registry.Account, []byte, error) {
	caller := CallerOf(r)
	if err := caller.RequireTLS(); err != nil {
		return registry.Account{}, nil, err
	}
	if err := g.byAddress.SpendAddress(r.Context(), caller.Address); err != nil {
		return registry.Account{}, nil, err
	}
	body, err := ReadBody(r, protocol.MaxBody)
	if err != nil {
		return registry.Account{}, nil, err
	}
	account, _, err := Authenticate(g.m, r, body, nil)
	if err != nil {
		return registry.Account{}, nil, err
	}
	return account, body, g.byKey.Spend(r.Context(), string(account.Key.ID()))
}
