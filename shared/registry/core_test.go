package registry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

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
	changed(m.Registry.Suspend(ctx, mastertest.Admin, id, "It’s\nspam", 0))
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
	_, err = m.Registry.Suspend(ctx, mastertest.Admin, id, "", 0)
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
