package registry_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
)

func TestAPeerThatLostItsRevocationInARestoreDoesNotLiftItHere(t *testing.T) {
	peer := protocol.GenerateKey().Public()
	m, id := mastertest.New(t, "PEERS=https://peer.test "+peer.String()), protocol.NewPublisherID()
	for i, status := range []protocol.Status{protocol.Revoked, protocol.Approved} {
		record := protocol.SharedPublisher{ID: id, Name: "Gulch Club", Status: &status, Updated: m.Now().Unix() + int64(i)}
		_, err := m.Registry.Merge(t.Context(), peer.ID(), m.Now().Unix(), []protocol.SharedPublisher{record})
		m.Check(err)
	}
	p, err := m.Registry.Publisher(t.Context(), id)
	if got := m.Registry.Standing(p).Status; got != protocol.Revoked {
		t.Errorf("it is %q (%v)", got, err)
	}
}
