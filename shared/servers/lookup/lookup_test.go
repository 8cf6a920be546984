package lookup_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// large is a master with a crowd, and one real operator whose server is live.
type large struct {
	*mastertest.Master
	operator mastertest.Operator
	server   servers.Ref
	// counted and names read the store through reads.
	reads   *storetest.ReadCounter
	counted *master.Master
	names   *lookup.Names
}

func newLarge(t *testing.T, size int) large {
	m := large{Master: mastertest.New(t)}
	m.AddCrowd(size)
	m.BuildIndexes()
	m.AddCrowdServers(size)
	m.operator = m.Approved(0)
	m.server = m.putServer(m.operator.ID)
	m.Check(m.Status.Survey(t.Context()))
	parts := m.Parts
	m.reads = &storetest.ReadCounter{Store: m.Memory}
	parts.Store = m.reads
	m.counted = master.New(parts)
	m.names = lookup.New(m.reads, m.counted.Registry, m.counted.Applications, m.counted.Servers)
	return m
}

// putServer stores the record of the operator's game under a publisher.
func (m large) putServer(publisher protocol.PublisherID) servers.Ref {
	game := m.operator.Game("game")
	ref := servers.Ref{Publisher: publisher, ID: game.ID()}
	record := store.Absent[servers.Server](ref.Key())
	record.Value = servers.Server{Key: m.operator.Key.Public(), Listing: game.Next().Listing, Updated: m.Now().Unix()}
	m.Check(m.Memory.Commit(m.T.Context(), record.Put()))
	return ref
}

func readsOfEachLookUp(t *testing.T, size int) map[string]int64 {
	m, ctx, counts := newLarge(t, size), t.Context(), map[string]int64{}
	pending := m.Apply(protocol.GenerateKey(), registry.Contact{})
	measure := func(what string, right bool, err error) {
		if !right {
			t.Errorf("%s went wrong: %v", what, err)
		}
		counts[what] = m.reads.Items.Swap(0)
	}
	publisher, err := m.names.Publisher(ctx, "CROWD 02050")
	measure("a publisher's name", publisher == mastertest.CrowdID(2050), err)
	application, err := m.names.Application(ctx, pending.Name)
	measure("an application's name", application == pending.ID, err)
	ref, err := m.names.Server(ctx, string(m.server.ID))
	measure("a server's id", ref == m.server, err)
	all, err := m.counted.Applications.Pending(ctx)
	measure("the pending applications", len(all) == 1, err)
	_, err = m.names.Publisher(ctx, "wd 0000")
	measure("part of a name", strings.Contains(fmt.Sprint(err), `"Crowd 00007" (approved)`), err)
	return counts
}

func TestNoLookUpReadsMoreOnAMasterOfTwiceTheSize(t *testing.T) {
	t.Parallel()
	const size, few = registry.PageSize + 100, 20
	large, larger := readsOfEachLookUp(t, size), readsOfEachLookUp(t, 2*size)
	for what, count := range large {
		most := int64(few)
		if what == "part of a name" {
			most = registry.PageSize + 2*few
		}
		if larger[what] != count || count > most {
			t.Errorf("%s takes %d reads, and %d at twice the size: want the same, and at most %d",
				what, count, larger[what], most)
		}
	}
}

func TestANameThatANewPublisherSharesIsAmbiguousAtOnce(t *testing.T) {
	t.Parallel()
	m := newLarge(t, index.MaxUnindexed+1)
	_, err := m.Registry.Rename(t.Context(), mastertest.Admin, m.operator.ID, "crowd 00007")
	m.Check(err)
	_, err = m.names.Publisher(t.Context(), "Crowd 00007")
	m.Want(protocol.CodeConflict, err)
}

func TestAHintThatIsOutOfDateLeadsToNoWrongServer(t *testing.T) {
	t.Parallel()
	m, ctx := newLarge(t, index.MaxUnindexed+1), t.Context()
	m.Clock.Advance(-time.Minute)
	former := m.putServer(mastertest.CrowdID(0)) // from before its key changed hands
	m.Clock.Advance(time.Minute)
	for _, hinted := range []servers.Ref{former, {Publisher: "p_gone", ID: m.server.ID}} {
		m.Check(m.Servers.KeepHints(ctx, []servers.Server{{Ref: hinted}}))
		if ref, err := m.names.Server(ctx, string(m.server.ID)); err != nil || ref != m.server {
			t.Errorf("with a hint of %v: got %v and %v, want %v", hinted, ref, err, m.server)
		}
	}
}
