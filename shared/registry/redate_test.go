package registry_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
)

func TestADecisionMadeWithTheClockAheadHoldsUpNoLaterOneAtPeers(t *testing.T) {
	m, ctx := mastertest.New(t), t.Context()
	peer := mastertest.New(t, "PEERS=https://master.test "+m.Key.String())
	fetch := func(id protocol.PublisherID, want protocol.Status) {
		t.Helper()
		shared, err := m.Registry.Share(ctx, m.Now().Unix()-protocol.SharingOverlap)
		m.Check(err)
		for _, record := range shared {
			text, err := json.Marshal(record)
			m.Check(err)
			_, err = protocol.ParseSharedPublisher(text, m.Now().Unix())
			m.Check(err)
		}
		_, err = peer.Registry.Merge(ctx, m.Key.ID(), m.Now().Unix(), shared)
		m.Check(err)
		p, err := peer.Registry.Publisher(ctx, id)
		if got := peer.Registry.Standing(p).Status; got != want {
			t.Fatalf("the peer has it as %q (%v), want %s", got, err, want)
		}
	}
	known := m.Approved(0).ID
	fetch(known, protocol.Approved)

	m.Clock.Advance(24 * time.Hour)
	approvedAhead := m.Approved(0).ID
	_, err := m.Registry.SetQuota(ctx, mastertest.Admin, known, 9)
	m.Check(err)
	m.Clock.Advance(-23 * time.Hour)

	_, err = m.Registry.Suspend(ctx, mastertest.Admin, known, "", 0)
	m.Check(err)
	fetch(known, protocol.Suspended)
	fetch(approvedAhead, protocol.Approved)
	_, err = m.Registry.Revoke(ctx, mastertest.Admin, known, "")
	m.Check(err)
	fetch(known, protocol.Revoked)
}
