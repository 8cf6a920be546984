package registry_test

import (
	"fmt"
	"testing"
	"time"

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

func TestAPeersDecisionsCountInOrderThoughItsClockWasAhead(t *testing.T) {
	peer := protocol.GenerateKey().Public()
	m, id := mastertest.New(t, "PEERS=https://peer.test "+peer.String()), protocol.NewPublisherID()
	tomorrow := m.Now().Unix() + 86400
	for _, step := range []struct {
		status  protocol.Status
		updated int64
		news    bool
	}{
		{protocol.Approved, tomorrow, true},
		{protocol.Approved, tomorrow, false},
		{protocol.Suspended, tomorrow + 1, true},
		{protocol.Revoked, m.Now().Unix() + 200, true}, // with its clock put right
	} {
		m.Clock.Advance(time.Minute)
		raw := fmt.Appendf(nil, `{"id":%q,"name":"Gulch Club","status":%q,"updated":%d}`, id, step.status, step.updated)
		record, err := protocol.ParseSharedPublisher(raw, m.Now().Unix())
		m.Check(err)
		merged, err := m.Registry.Merge(t.Context(), peer.ID(), m.Now().Unix(), []protocol.SharedPublisher{record})
		m.Check(err)
		if got := m.Registry.Standing(merged[0].Publisher).Status; got != step.status || merged[0].Changed != step.news {
			t.Errorf("after %+v it is %q, and changed: %t", step, got, merged[0].Changed)
		}
	}
}
