package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// nonceLife outlasts the 600 s in which one signed time passes the clock's check.
const nonceLife = 660 * time.Second

// Verifier checks the signed requests that are sent to one master.
type Verifier struct {
	Master   protocol.KeyID
	Store    store.Store // holds the used nonces
	Registry *registry.Registry
	Now      func() time.Time
}

// Claim is a request's header, with its form and its time checked.
type Claim struct {
	protocol.Authorization
	verifier *Verifier
	request  protocol.Request
}

// ReadClaim makes the first two checks of a signed request.
func (v *Verifier) ReadClaim(r *http.Request, body []byte) (Claim, error) {
	header, err := protocol.ParseAuthorization(r.Header.Get("Authorization"))
	if err != nil {
		return Claim{}, err
	}
	request := protocol.Request{Master: v.Master, Method: r.Method, Path: CallerOf(r).Path, Body: body}
	return Claim{header, v, request}, protocol.CheckClock(header.Time, v.Now().Unix(), protocol.MaxSkew)
}

// Verify checks that key signed the request.
func (c Claim) Verify(key protocol.PublicKey) error { return c.request.Verify(key, c.Authorization) }

// Spend uses up the nonce of a verified request, or returns replay.
func (c Claim) Spend(ctx context.Context) error {
	unused := store.Item{Key: store.Key{Kind: store.Nonce, Shard: c.Nonce.String(), Sort: string(c.Key)}}
	put := unused.Replace(nil, c.verifier.Now().Add(nonceLife).Unix())
	return store.Retry(ctx, func() error {
		err := store.Apply(ctx, c.verifier.Store, put)
		if errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrBusy) {
			return protocol.Refuse(protocol.CodeReplay, "this nonce has been used: send each request with a new one")
		}
		return err
	})
}

// Authenticate makes every check of a publisher's or an applicant's signed
// request, and reads the key's account in the same round trip as it spends
// the nonce. beside is as in registry.Account.
func (v *Verifier) Authenticate(r *http.Request, body []byte, beside func(protocol.PublisherID) store.Key) (registry.Account, protocol.Nonce, error) {
	ctx := r.Context()
	claim, err := v.ReadClaim(r, body)
	if err != nil {
		return registry.Account{}, protocol.Nonce{}, err
	}
	owner, err := v.Registry.Identify(ctx, claim.Key)
	if err == nil {
		err = claim.Verify(owner.PublicKey)
	}
	if err != nil {
		return registry.Account{}, protocol.Nonce{}, err
	}
	spent := make(chan error, 1)
	go func() { spent <- claim.Spend(ctx) }()
	account, err := v.Registry.Account(ctx, owner, beside)
	return account, claim.Nonce, cmp.Or(err, <-spent)
}
