package registry_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/index"
)

// eachStateOfIndex runs decide and then check: on a small master, and on
// a large one before and after its entries have the decisions.
func eachStateOfIndex(t *testing.T, decide func(*mastertest.Master), check func(*mastertest.Master, registry.Directory)) {
	for _, state := range []string{"small", "behind", "current"} {
		t.Run(state, func(t *testing.T) {
			m := mastertest.New(t)
			if state != "small" {
				m.AddCrowd(index.MaxUnindexed + 1)
			}
			if state == "behind" {
				m.BuildIndexes()
			}
			decide(m)
			if state == "current" {
				m.BuildIndexes()
			}
			directory, err := m.Registry.Directory(t.Context())
			m.Check(err)
			if directory.Indexed() != (state != "small") {
				t.Fatalf("the index is in use: %t", directory.Indexed())
			}
			check(m, directory)
		})
	}
}

func named(m *mastertest.Master, name string) mastertest.Operator {
	o := m.Approved(0)
	_, err := m.Registry.Rename(m.T.Context(), mastertest.Admin, o.ID, name)
	m.Check(err)
	return o
}

// only returns a check that a look-up found just the given publishers, in order.
func only(m *mastertest.Master, want ...protocol.PublisherID) func([]registry.Publisher, error) {
	return func(found []registry.Publisher, err error) {
		m.T.Helper()
		m.Check(err)
		if !slices.EqualFunc(found, want, func(p registry.Publisher, id protocol.PublisherID) bool { return p.ID == id }) {
			m.T.Errorf("got %+v, want %v", found, want)
		}
	}
}

func TestAPublisherIsFoundByItsWholeNameInAnyCase(t *testing.T) {
	t.Parallel()
	ids := map[string]protocol.PublisherID{}
	eachStateOfIndex(t, func(m *mastertest.Master) {
		for _, name := range []string{"Gulch", "Gulch Club", `The "Gulch"`, "Red & Blue", `Back\slash`} {
			ids[name] = named(m, name).ID
		}
	}, func(m *mastertest.Master, d registry.Directory) {
		for name, id := range ids {
			only(m, id)(d.Named(t.Context(), strings.ToUpper(name)))
		}
		only(m, ids["Gulch Club"])(d.LookAlikes(t.Context(), "gu1ch-cIub"))
		only(m)(d.Named(t.Context(), "Gul"))
		only(m)(d.Named(t.Context(), strings.Repeat("\xff", 2000)))
	})
}

func TestANewPublisherIsFoundByTheStartOfItsNameOrKeyIDAndByItsIDOrKey(t *testing.T) {
	t.Parallel()
	var o mastertest.Operator
	eachStateOfIndex(t, func(m *mastertest.Master) { o = m.Approved(0) }, func(m *mastertest.Master, d registry.Directory) {
		key := o.Key.Public()
		for _, text := range []string{"SERVERS o", string(key.ID())[:6], key.String(), string(o.ID)} {
			only(m, o.ID)(d.Beginning(t.Context(), "", text, 10))
		}
		candidates, err := d.Candidates(t.Context(), "", "vers of", 10)
		only(m, o.ID)(candidates, err)
	})
}

func TestSuspendedAndFlaggedPublishersAreFoundWithoutTheRest(t *testing.T) {
	t.Parallel()
	var lower, upper, flagged mastertest.Operator
	eachStateOfIndex(t, func(m *mastertest.Master) {
		upper, lower, flagged = named(m, "Zulu"), named(m, "alpha"), m.Approved(0)
		for _, o := range []mastertest.Operator{upper, lower, flagged} {
			_, err := m.Registry.Suspend(t.Context(), mastertest.Admin, o.ID, "", 0)
			m.Check(err)
		}
		_, err := m.Registry.Resume(t.Context(), mastertest.Admin, flagged.ID)
		m.Check(err)
		_, err = m.Registry.SetTrusted(t.Context(), mastertest.Admin, flagged.ID, "0123456789abcdef", true)
		m.Check(err)
	}, func(m *mastertest.Master, d registry.Directory) {
		page, err := d.InOrder(t.Context(), protocol.Suspended, "", 10)
		only(m, lower.ID, upper.ID)(page.Records, err)
		only(m, flagged.ID)(m.Registry.Flagged(t.Context(), registry.Span{Last: flagged.ID}))
		only(m)(m.Registry.Flagged(t.Context(), registry.Span{After: flagged.ID}))
	})
}

func TestAPeersPublisherIsFoundAtOnce(t *testing.T) {
	t.Parallel()
	eachStateOfIndex(t, func(m *mastertest.Master) {
		_, err := m.Registry.Merge(t.Context(), protocol.GenerateKey().Public().ID(), m.Now().Unix(),
			[]protocol.SharedPublisher{{ID: "p_theirs", Name: "Theirs", Status: new(protocol.Approved), Updated: m.Now().Unix()}})
		m.Check(err)
	}, func(m *mastertest.Master, d registry.Directory) {
		only(m, "p_theirs")(d.Named(t.Context(), "theirs"))
	})
}
