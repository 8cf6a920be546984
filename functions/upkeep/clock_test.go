package upkeep_test

import (
	"net/netip"
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

func TestRunningWithTheClockFarAheadDeletesAndEndsNothing(t *testing.T) {
	for name, hasRun := range map[string]bool{"at its first run": false, "after earlier runs": true} {
		t.Run(name, func(t *testing.T) {
			m, after := newUpkeep(t)
			ctx, key, suspended := t.Context(), protocol.GenerateKey().Public(), m.Approved(0)
			_, err := m.Players().Add(ctx, mastertest.Admin, players.Player{ID: 7, Name: "nelly"}, key)
			m.Check(err)
			denied, err := m.Applications.Deny(ctx, mastertest.Admin,
				m.Apply(protocol.GenerateKey(), registry.Contact{}).ID, "no")
			m.Check(err)
			_, err = m.Registry.Suspend(ctx, mastertest.Admin, suspended.ID, "", 30*day)
			m.Check(err)
			if hasRun {
				after(0)
			}

			m.Clock.Advance(100 * day)
			after(day)
			m.Clock.Advance(-101 * day)
			after(0)

			if _, err := m.Players().Pass(ctx, key); err != nil {
				t.Errorf("the link: %v", err)
			}
			if _, err := m.Applications.Get(ctx, denied.Application.ID); err != nil {
				t.Errorf("the application: %v", err)
			}
			_, err = suspended.Game("a").Publish(ctx)
			m.Want(protocol.CodePublisherSuspended, err)
		})
	}
}

func TestDeletionsGoOnOnceOthersConfirmTheClock(t *testing.T) {
	m, after := newUpkeep(t)
	_, err := m.Players().Add(t.Context(), mastertest.Admin, players.Player{ID: 7, Name: "nelly"},
		protocol.GenerateKey().Public())
	m.Check(err)
	after(0)
	m.Clock.Advance(players.Retention)
	for _, address := range []string{"8.8.4.4", "9.9.9.9"} {
		after(0)
		if !m.Holds("nelly") {
			t.Fatalf("the link went before %s had published", address)
		}
		m.From = netip.MustParseAddr(address)
		_, err := m.Approved(0).Game("a").Publish(t.Context())
		m.Check(err)
	}
	after(0)
	if m.Holds("nelly") {
		t.Error("the link is still stored")
	}
}
