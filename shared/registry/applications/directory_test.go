package applications_test

import (
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/store"
)

// hashesOf counts the index's entries for an application's name and e-mail address.
func hashesOf(m *mastertest.Master, id protocol.ApplicationID) (count int) {
	for _, it := range m.Memory.Items(store.Live) {
		if it.Kind == store.Index && strings.HasPrefix(it.Sort, "text/") && strings.HasSuffix(it.Sort, string(id)) {
			count++
		}
	}
	return count
}

func TestTheIndexForgetsWhatWasErasedAtItsNextRefresh(t *testing.T) {
	t.Parallel()
	m, ctx := mastertest.New(t), t.Context()
	m.AddCrowd(index.MaxUnindexed + 1)
	denied := m.Apply(protocol.GenerateKey(), registry.Contact{Email: "denied@example.org"})
	_, err := m.Applications.Deny(ctx, mastertest.Admin, denied.ID, "no")
	m.Check(err)
	approved := m.Apply(protocol.GenerateKey(), registry.Contact{Email: "approved@example.org"})
	result, err := m.Applications.Approve(ctx, mastertest.Admin, approved.ID, 0)
	m.Check(err)
	m.Clock.Advance(applications.ClosedRetention - 2*time.Hour)
	m.BuildIndexes()
	want := func(when string, ofDenied, ofApproved int) {
		t.Helper()
		m.Check(m.Applications.RefreshIndex(ctx))
		if d, a := hashesOf(m, denied.ID), hashesOf(m, approved.ID); d != ofDenied || a != ofApproved {
			t.Errorf("%s, the applications have %d and %d hashes, want %d and %d", when, d, a, ofDenied, ofApproved)
		}
	}
	want("at first", 2, 2)

	_, err = m.Applications.ForgetContact(ctx, mastertest.Admin, result.Application.Publisher)
	m.Check(err)
	want("after a contact was erased", 2, 1)

	m.BuildIndexes()
	m.Check(m.Applications.Purge(ctx))
	want("after an application was deleted", 0, 1)
}
