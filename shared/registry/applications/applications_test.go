package applications_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// provenForm returns a valid form from a Discord user.
func provenForm(m *mastertest.Master, key protocol.SecretKey, discordID string) applications.Form {
	nonce, err := m.Applications.Challenge(m.T.Context(), discordID)
	m.Check(err)
	return applications.Form{Name: "Gulch Club", Key: key.Public(), Servers: 6, Proof: applications.Prove(key, nonce),
		Contact: registry.Contact{DiscordID: discordID}}
}

func submit(m *mastertest.Master, want protocol.Code, form applications.Form) applications.Application {
	m.T.Helper()
	a, err := m.Applications.Apply(m.T.Context(), mastertest.Admin, form)
	m.Want(want, err)
	return a
}

func TestABadFormNamesItsFieldAndStoresNothing(t *testing.T) {
	m, key := mastertest.New(t), protocol.GenerateKey()
	expired := provenForm(m, key, "1").Proof
	m.Clock.Advance(applications.ChallengeLife + time.Second)
	for field, edits := range map[string][]func(*applications.Form){
		"name": {func(f *applications.Form) { f.Name = " ab " }, func(f *applications.Form) { f.Name = "Café" },
			func(f *applications.Form) { f.Name = strings.Repeat("a", 33) }},
		"servers":    {func(f *applications.Form) { f.Servers = 0 }, func(f *applications.Form) { f.Servers = 65 }},
		"region":     {func(f *applications.Form) { f.Region = "e.u" }},
		"note":       {func(f *applications.Form) { f.Note = strings.Repeat("é", applications.MaxNote+1) }},
		"public_key": {func(f *applications.Form) { f.Key = protocol.PublicKey{1} }},
		"proof": {
			func(f *applications.Form) { f.Proof = applications.Proof{} },
			func(f *applications.Form) { f.Proof.Signature = "abc" },
			func(f *applications.Form) { f.Proof = applications.Prove(protocol.GenerateKey(), f.Proof.Nonce) },
		},
		"nonce": {
			func(f *applications.Form) { f.Proof = expired },
			func(f *applications.Form) { f.Proof = provenForm(m, key, "2").Proof },
			func(f *applications.Form) { f.Proof = provenForm(m, key, "").Proof },
			func(f *applications.Form) { f.Proof = applications.Prove(key, "anything") },
		},
	} {
		for i, edit := range edits {
			form := provenForm(m, key, "1")
			edit(&form)
			_, err := m.Applications.Apply(t.Context(), mastertest.Admin, form)
			if refusal, _ := errors.AsType[*protocol.Error](err); refusal == nil || refusal.Field != field {
				t.Errorf("%s, case %d: %v", field, i, err)
			}
		}
	}
	if items := m.Memory.Items(store.Registry); len(items) > 0 {
		t.Errorf("stored: %+v", items)
	}
}

func TestApplicationsAreLimitedByUserAndByKey(t *testing.T) {
	m, key := mastertest.New(t), protocol.GenerateKey()
	for range 3 {
		a := submit(m, "", provenForm(m, key, "1"))
		submit(m, protocol.CodeKeyExists, provenForm(m, key, "2"))
		submit(m, protocol.CodeConflict, provenForm(m, protocol.GenerateKey(), "1"))
		_, err := m.Applications.Deny(t.Context(), mastertest.Admin, a.ID, "no")
		m.Check(err)
		m.Clock.Advance(time.Hour)
	}
	submit(m, protocol.CodeRateLimited, provenForm(m, key, "2"))
	submit(m, protocol.CodeRateLimited, provenForm(m, protocol.GenerateKey(), "1"))
	m.Clock.Advance(21 * time.Hour)
	verdict, err := m.Applications.Approve(t.Context(), mastertest.Admin, submit(m, "", provenForm(m, key, "1")).ID, 0)
	m.Check(err)
	if !strings.HasSuffix(verdict.Summary, "quota 6") {
		t.Errorf("approving 6 servers: %s", verdict.Summary)
	}
	submit(m, protocol.CodeKeyExists, provenForm(m, key, "3"))
}

func TestTheHoursLimitRefusesOnlyUnprovenApplications(t *testing.T) {
	m := mastertest.New(t, "REQUIRE_PROOF=false", "APPLICATIONS_PER_HOUR=2", "DISCORD_GUILD=1", "DISCORD_CHANNEL=2")
	unproven := func() applications.Form {
		return applications.Form{Name: "Unproven", Key: protocol.GenerateKey().Public(), Servers: 1}
	}
	submit(m, "", unproven())
	submit(m, "", unproven())
	submit(m, protocol.CodeRateLimited, unproven())
	submit(m, "", provenForm(m, protocol.GenerateKey(), ""))
	submit(m, "", provenForm(m, protocol.GenerateKey(), ""))
	m.Clock.Advance(time.Hour)
	submit(m, "", unproven())

	notices, err := outbox.Waiting(t.Context(), m.Store, 0)
	var events []outbox.Event
	for _, n := range notices {
		events = append(events, n.Value.Event)
	}
	if got := fmt.Sprint(events); err != nil || got != "[applied applied flooded applied]" {
		t.Errorf("approvers are told %s, %v", got, err)
	}
}

func TestOfTwoRacingDecisionsOneStands(t *testing.T) {
	for _, kind := range []store.Kind{store.KeyOwner, store.Audit} { // while it reads, and as it commits
		m := mastertest.New(t)
		a := m.Apply(protocol.GenerateKey(), registry.Contact{})
		m.Spy.Before(func(call storetest.Call) bool { return call.Touches(kind) }, func() {
			_, err := m.Applications.Approve(t.Context(), mastertest.Admin, a.ID, 0)
			m.Check(err)
		})
		_, err := m.Applications.Approve(t.Context(), mastertest.Admin, a.ID, 0)
		m.Want(protocol.CodeConflict, err)
	}
}

func TestABlockedUserIsForbiddenToApplyUntilUnblocked(t *testing.T) {
	m, key := mastertest.New(t), protocol.GenerateKey()
	_, err := m.Applications.Block(t.Context(), mastertest.Admin, "1", "spam")
	m.Check(err)
	m.Want(protocol.CodeForbidden, m.Applications.MayApply(t.Context(), "1"))
	submit(m, protocol.CodeForbidden, provenForm(m, key, "1"))
	_, err = m.Applications.Unblock(t.Context(), mastertest.Admin, "1")
	m.Check(err)
	submit(m, "", provenForm(m, key, "1"))
}
