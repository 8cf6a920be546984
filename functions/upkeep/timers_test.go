package upkeep_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

func TestTheEndOfATimerIsRecordedOnceAndSharedAsANewerWord(t *testing.T) {
	m, ctx, admin := mastertest.New(t, "DISCORD_GUILD=1"), t.Context(), mastertest.Admin
	job := m.Serve(routes.Upkeep, upkeep.New).Job
	did := func(_ audit.Outcome, err error) { m.Check(err) }
	timed, extended, forGood, revoked := m.Approved(0), m.Approved(0), m.Approved(0), m.Approved(0)
	for _, o := range []mastertest.Operator{timed, extended, forGood, revoked} {
		did(m.Registry.Suspend(ctx, admin, o.ID, "Spam", time.Hour))
	}
	did(m.Registry.Suspend(ctx, admin, extended.ID, "", 2*time.Hour))
	did(m.Registry.Suspend(ctx, admin, forGood.ID, "", 0))
	did(m.Registry.Revoke(ctx, admin, revoked.ID, ""))
	did(m.Registry.Hide(ctx, admin, timed.ID, "0123456789abcdef", registry.Hiding{Length: time.Hour, Name: "Toad Hall"}))

	// wantResumed moves the clock, runs upkeep twice, and checks what a peer that last fetched a minute ago is given.
	wantResumed := func(after time.Duration, want ...protocol.PublisherID) {
		t.Helper()
		m.Clock.Advance(after)
		m.Check(job(ctx))
		m.Check(job(ctx))
		shared, err := m.Registry.Share(ctx, m.Now().Unix()-60)
		m.Check(err)
		if !slices.EqualFunc(shared, want, func(p protocol.SharedPublisher, id protocol.PublisherID) bool {
			return p.ID == id && *p.Status == protocol.Approved
		}) {
			t.Errorf("peers are given %+v, want %v approved", shared, want)
		}
	}
	wantResumed(time.Hour - time.Second)
	wantResumed(time.Second, timed.ID)
	wantResumed(time.Hour, extended.ID)
	wantResumed(24 * time.Hour)

	entries, err := audit.Search(ctx, m.Store, audit.Filter{Text: "timer"})
	m.Check(err)
	notices, err := outbox.Waiting(ctx, m.Store, 0)
	m.Check(err)
	var events []outbox.Event
	for _, n := range notices[len(notices)-3:] {
		events = append(events, n.Value.Event)
	}
	if len(entries) != 3 || !slices.Equal(events, []outbox.Event{outbox.Resumed, outbox.Unhidden, outbox.Resumed}) {
		t.Errorf("the timers left the entries %+v, and the notices %v", entries, events)
	}
	left, err := m.Store.Range(ctx, store.Query{Kind: store.Timer})
	if m.Check(err); len(left) > 0 || m.Holds("Toad Hall") {
		t.Errorf("%d timers are left, or the hidden name is", len(left))
	}
}

func TestAnOwnerIsToldWhenAPeersSuspensionOutlastsOurTimer(t *testing.T) {
	peer, ctx := protocol.GenerateKey().Public(), t.Context()
	m := mastertest.New(t, "DISCORD_GUILD=1", "PEERS=http://127.0.0.1:1 "+peer.String())
	o, suspended := m.Approved(0), protocol.Suspended
	_, err := m.Registry.Suspend(ctx, mastertest.Admin, o.ID, "Spam", time.Hour)
	m.Check(err)
	_, err = m.Registry.Merge(ctx, peer.ID(), m.Now().Unix(), []protocol.SharedPublisher{
		{ID: o.ID, Status: &suspended, Updated: m.Now().Unix()},
	})
	m.Check(err)

	m.Clock.Advance(time.Hour)
	m.Check(m.Serve(routes.Upkeep, upkeep.New).Job(ctx))
	notices, err := outbox.Waiting(ctx, m.Store, 0)
	m.Check(err)
	last := notices[len(notices)-1].Value
	if last.Event != outbox.Suspended || last.Until != 0 || !strings.Contains(last.Reason, string(peer.ID())) {
		t.Errorf("the last notice is %+v", last)
	}
}
