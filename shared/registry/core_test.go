package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/config"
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

func TestADecisionIsCommittedOnceWithItsEntryOrNotAtAll(t *testing.T) {
	for _, c := range []struct {
		applied bool
		fault   error
		made    int
	}{{false, storetest.ErrInjected, 0}, {true, storetest.ErrInjected, 1}, {false, store.ErrBusy, 1},
		{true, store.ErrConflict, 1}} {
		m := mastertest.New(t)
		a := m.Apply(protocol.GenerateKey(), registry.Contact{})
		m.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if call.Method != storetest.Commit {
				return proceed()
			}
			m.Spy.Intercept(nil)
			if c.applied {
				m.Check(proceed())
			}
			return c.fault
		})
		_, err := m.Applications.Approve(t.Context(), mastertest.Admin, a.ID, 0)
		publishers, _ := m.Registry.Publishers(t.Context())
		entries, _ := store.LoadAll[audit.Entry](t.Context(), m.Store, store.Query{Kind: store.Audit})
		if (err == nil) != (c.made == 1) || len(publishers) != c.made || len(entries) != 1+c.made {
			t.Errorf("%+v: %v, with %d publishers and %d entries", c, err, len(publishers), len(entries))
		}
	}
}

func TestOfTwoRacingVerdictsOneStands(t *testing.T) {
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

func TestOurWordRisesAtEachChangeAndARevocationIsForGood(t *testing.T) {
	m, ctx := mastertest.New(t), t.Context()
	id := m.Approved(0).ID
	var last int64
	changed := func(outcome audit.Outcome, err error) audit.Outcome {
		t.Helper()
		m.Check(err)
		p, _ := m.Registry.Publisher(ctx, id)
		index, _ := m.Memory.Range(ctx, store.Query{Kind: store.OwnWord})
		if !outcome.Changed || p.LastDecisionAt <= max(last, m.Now().Unix()) || len(index) != 1 ||
			!strings.Contains(index[0].Sort, fmt.Sprint(p.LastDecisionAt)) {
			t.Fatalf("after %+v our word is of %d, and the index is %+v", outcome, p.LastDecisionAt, index)
		}
		last = p.LastDecisionAt
		return outcome
	}
	changed(m.Registry.Suspend(ctx, mastertest.Admin, id, "It’s\nspam"))
	changed(m.Registry.Resume(ctx, mastertest.Admin, id))
	changed(m.Registry.Rename(ctx, mastertest.Admin, id, "New name"))
	if outcome := changed(m.Registry.SetQuota(ctx, mastertest.Admin, id, 31)); !strings.Contains(outcome.Warning,
		"MASTER_PUBLISH_RATE") {
		t.Errorf("a quota of 31 warns %q", outcome.Warning)
	}
	_, err := m.Registry.Revoke(ctx, mastertest.Admin, id, strings.Repeat("a", protocol.MaxMessage+1))
	m.Want(protocol.CodeSchema, err)
	changed(m.Registry.Revoke(ctx, mastertest.Admin, id, ""))

	_, err = m.Registry.Resume(ctx, mastertest.Admin, id)
	m.Want(protocol.CodeConflict, err)
	_, err = m.Registry.Suspend(ctx, mastertest.Admin, id, "")
	m.Want(protocol.CodeConflict, err)
}

func TestARegistryBelongsToOneKey(t *testing.T) {
	m := mastertest.New(t)
	m.Check(registry.Bind(t.Context(), m.Store, m.Key))
	m.Check(registry.Bind(t.Context(), m.Store, m.Key))
	if _, refused := errors.AsType[*config.Error](registry.Bind(t.Context(), m.Store,
		protocol.GenerateKey().Public())); !refused {
		t.Error("another key was let in")
	}
}
