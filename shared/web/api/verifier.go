package api

import (
	"context"
	"net/http"
	"time"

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
	// Unapproved is nil unless the table of nonces has provisioned capacity.
	Unapproved *UnapprovedLimit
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

// SpendNonce uses up the nonce of a verified request, or returns replay.
func (v *Verifier) SpendNonce(ctx context.Context, key protocol.KeyID, nonce protocol.Nonce) error {
	return registry.SpendNonce(ctx, v.Store, v.Now(), key, nonce)
}
