package api

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// Guard checks the requests of a signed route, and limits them so that nobody can spend another's budget.
// Those that don't verify count against their address, and the others against their key at that address.
type Guard struct {
	Verifier *Verifier
	// ByAddress counts by key and address together, before the nonce costs a write. ByKey counts
	// after that, so that replays from elsewhere don't spend it. Both grow with the publisher's quota.
	Unverified, ByAddress, ByKey *ratelimit.Limiter
	// Nonces allows each nonce once, so that replays don't spend ByAddress. The store has the last word on nonces.
	Nonces *ratelimit.Local
	// AllUnverified counts the unverified requests of all addresses together, and refuses none: past its limit,
	// made-up keys cost no read. It is nil unless the registry's table has a limit on reads.
	AllUnverified *ratelimit.Local
}

// CheckSignature checks that a publisher's or an applicant's key signed the request. bodyErr is ReadBody's
// error. It returns whose key that is, and the request's nonce, which the caller must then spend.
func (g *Guard) CheckSignature(r *http.Request, body []byte, bodyErr error) (registry.Owner, protocol.Nonce, error) {
	ctx, address := r.Context(), CallerOf(r).Address
	fail := func(err error) (registry.Owner, protocol.Nonce, error) {
		if protocol.CodeOf(err) != protocol.CodeInternal {
			err = cmp.Or(g.countUnverified(ctx, address), err)
		}
		return registry.Owner{}, protocol.Nonce{}, err
	}
	signed, err := g.Verifier.Parse(r, body)
	if err := cmp.Or(bodyErr, err); err != nil {
		return fail(err)
	}
	signer := string(signed.Key) + " " + ratelimit.Network(address).String()
	if err := g.ByAddress.Refusing(signer); err != nil {
		return registry.Owner{}, protocol.Nonce{}, err
	}

	identify, flooded := g.Verifier.Registry.Identify, g.flooded(address)
	if flooded {
		identify = g.Verifier.Registry.KnownOwner
	}
	owner, err := identify(ctx, signed.Key)
	if err == nil {
		err = signed.Verify(owner.PublicKey)
	}
	if err != nil {
		return fail(err)
	}
	if g.Nonces.Spend(string(signed.Key)+string(signed.Nonce[:])) != nil {
		return fail(registry.ErrReplay)
	}
	quota, err := g.Verifier.Registry.LastQuota(ctx, owner)
	if err == nil {
		err = g.ByAddress.SpendWithQuota(ctx, signer, quota)
	}
	if err == nil && flooded {
		owner, err = g.Verifier.Registry.Identify(ctx, signed.Key) // as it is now
	}
	if limit := g.Verifier.Unapproved; err == nil && limit != nil {
		err = limit.spend(ctx, owner)
	}
	return owner, signed.Nonce, err
}

func (g *Guard) countUnverified(ctx context.Context, address netip.Addr) error {
	if g.AllUnverified != nil {
		_ = g.AllUnverified.Spend("") // flooded looks at the result
	}
	return g.Unverified.SpendAddress(ctx, address)
}

// flooded reports whether this minute has had too many unverified requests, from the address or from all together.
func (g *Guard) flooded(address netip.Addr) bool {
	return g.Unverified.RefusingAddress(address) != nil || g.AllUnverified != nil && g.AllUnverified.Refusing("") != nil
}

// Check checks a request, in the order of a publish's checks, and returns its account and body.
func (g *Guard) Check(r *http.Request) (registry.Account, []byte, error) {
	if err := CallerOf(r).RequireTLS(); err != nil {
		return registry.Account{}, nil, err
	}
	body, err := ReadBody(r, protocol.MaxBody)
	owner, nonce, err := g.CheckSignature(r, body, err)
	if err != nil {
		return registry.Account{}, nil, err
	}
	// The nonce and the account take one round trip.
	spent := make(chan error, 1)
	go func() { spent <- g.Verifier.SpendNonce(r.Context(), owner.PublicKey.ID(), nonce) }()
	account, err := g.Verifier.Registry.Account(r.Context(), owner)
	if err := cmp.Or(err, <-spent); err != nil {
		return registry.Account{}, nil, err
	}
	quota := g.Verifier.Registry.Standing(account.Publisher.Value).Quota
	return account, body, g.ByKey.SpendWithQuota(r.Context(), string(account.Key.ID()), quota)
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
