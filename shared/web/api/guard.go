package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Verifier checks the signed requests that are sent to one master.
type Verifier struct {
	Master   protocol.KeyID
	Store    store.Store // holds the used nonces
	Registry *registry.Registry
	Now      func() time.Time
}

// SignedRequest is a request whose Authorization header has the right form and time. Its signature is not checked yet.
type SignedRequest struct {
	protocol.Authorization
	request protocol.Request
}

// Parse makes the first two checks of a signed request: the header's form, and its time.
func (v *Verifier) Parse(r *http.Request, body []byte) (SignedRequest, error) {
	header, err := protocol.ParseAuthorization(r.Header.Get("Authorization"))
	if err != nil {
		return SignedRequest{}, err
	}
	request := protocol.Request{Master: v.Master, Method: r.Method, Path: CallerOf(r).Path, Body: body}
	return SignedRequest{header, request}, protocol.CheckClock(header.Time, v.Now().Unix(), protocol.MaxSkew)
}

// Verify checks that key signed the request.
func (s SignedRequest) Verify(key protocol.PublicKey) error {
	return s.request.Verify(key, s.Authorization)
}

// CheckSignature checks that a publisher's or an applicant's key signed the request. It
// returns whose key that is, and the request's nonce, which the caller must then spend.
func (v *Verifier) CheckSignature(r *http.Request, body []byte) (registry.Owner, protocol.Nonce, error) {
	signed, err := v.Parse(r, body)
	if err != nil {
		return registry.Owner{}, protocol.Nonce{}, err
	}
	owner, err := v.Registry.Identify(r.Context(), signed.Key)
	if err == nil {
		err = signed.Verify(owner.PublicKey)
	}
	return owner, signed.Nonce, err
}

// SpendNonce uses up the nonce of a verified request, or returns replay.
func (v *Verifier) SpendNonce(ctx context.Context, key protocol.KeyID, nonce protocol.Nonce) error {
	return registry.SpendNonce(ctx, v.Store, v.Now(), key, nonce)
}

// Authenticate checks the signature, and then spends the nonce and reads the key's account in one round trip.
func (v *Verifier) Authenticate(r *http.Request, body []byte) (registry.Account, error) {
	owner, nonce, err := v.CheckSignature(r, body)
	if err != nil {
		return registry.Account{}, err
	}
	spent := make(chan error, 1)
	go func() { spent <- v.SpendNonce(r.Context(), owner.PublicKey.ID(), nonce) }()
	account, err := v.Registry.Account(r.Context(), owner)
	return account, cmp.Or(err, <-spent)
}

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

// Limited returns next behind a limit by the caller's address.
func Limited(limit *ratelimit.Limiter, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := limit.SpendAddress(r.Context(), CallerOf(r).Address); err != nil {
			return err
		}
		return next(w, r)
	}
}
