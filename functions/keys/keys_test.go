package keys

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func add(m *mastertest.Master, signer protocol.SecretKey, key protocol.PublicKey) error {
	answer, err := m.Client(signer).Signed(m.T.Context(), http.MethodPost, "/v1/keys",
		fmt.Appendf(nil, `{"public_key":%q}`, key))
	m.Check(err)
	return answer.Err()
}

func TestAPublisherHasEightActiveKeysThatAreNobodyElses(t *testing.T) {
	m := mastertest.New(t)
	m.Serve(routes.Keys, New)
	o, applicant := m.Approved(0), protocol.GenerateKey()
	m.Apply(applicant, registry.Contact{})
	m.Want(protocol.CodePublisherPending, add(m, applicant, protocol.GenerateKey().Public()))
	m.Want(protocol.CodeSchema, add(m, o.Key, protocol.PublicKey{1}))
	for _, known := range []protocol.SecretKey{o.Key, applicant, m.Approved(0).Key} {
		m.Want(protocol.CodeKeyExists, add(m, o.Key, known.Public()))
	}
	newest := o.Key
	for range protocol.MaxActiveKeys - 1 {
		next := protocol.GenerateKey()
		m.Check(add(m, newest, next.Public()))
		newest = next
	}
	m.Want(protocol.CodeTooManyKeys, add(m, newest, protocol.GenerateKey().Public()))

	_, err := m.Registry.RevokeKey(t.Context(), mastertest.Admin, o.Key.Public().ID(), "")
	m.Check(err)
	m.Want(protocol.CodeKeyExists, add(m, newest, o.Key.Public()))
	m.Check(add(m, newest, protocol.GenerateKey().Public()))
}

func TestAKeyRevokedInFlightAddsNoOther(t *testing.T) {
	m := mastertest.New(t)
	m.Serve(routes.Keys, New)
	o := m.Approved(0)
	m.Spy.Before(func(call storetest.Call) bool { return call.Touches(store.Audit) }, func() {
		_, err := m.Registry.RevokeKey(t.Context(), mastertest.Admin, o.Key.Public().ID(), "stolen")
		m.Check(err)
	})
	m.Want(protocol.CodeKeyRevoked, add(m, o.Key, protocol.GenerateKey().Public()))
}
