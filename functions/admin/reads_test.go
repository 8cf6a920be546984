package admin

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// readCounter counts the items that a store returns, by kind.
type readCounter struct {
	store.Store
	mu     sync.Mutex
	counts map[store.Kind]int
}

func (c *readCounter) count(items []store.Item, err error) ([]store.Item, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, it := range items {
		c.counts[it.Kind]++
	}
	return items, err
}

func (c *readCounter) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	return c.count(c.Store.Get(ctx, keys...))
}

func (c *readCounter) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	return c.count(c.Store.Range(ctx, q))
}

// startCounting is start for a test that counts what the admin pages read.
func startCounting(t *testing.T) (*fixture, *readCounter) {
	f, reads := &fixture{Master: start(t).Twin()}, &readCounter{counts: map[store.Kind]int{}}
	f.Serve(routes.Admin, func(m *master.Master) master.Function {
		parts := m.Parts
		reads.Store, parts.Store = m.Store, reads
		return New(master.New(parts))
	})
	return f, reads
}

// addOperators approves so many publishers, each with the given number of live servers.
func addOperators(f *fixture, count, serversEach int) {
	for range count {
		o := f.Approved(0)
		for i := range serversEach {
			publishDirectly(f, o, protocol.Instance(fmt.Sprint("game-", i)))
		}
	}
}

func publishDirectly(f *fixture, o mastertest.Operator, instance protocol.Instance) {
	game := o.Game(instance)
	put(f, servers.Ref{Publisher: o.ID, ID: game.ID()}.Key(), servers.Server{
		Key: o.Key.Public(), Instance: instance, Listing: game.Next().Listing, Slot: 1, Updated: f.Now().Unix(),
	})
}

func TestPagesAboutLiveServersReadOnlyTheirPublishers(t *testing.T) {
	t.Parallel()
	f, reads := startCounting(t)
	addOperators(f, 30, 0)
	addOperators(f, 2, 3)
	b := f.signIn(alex)
	// The overview also names the publishers in its five audit entries.
	for path, most := range map[string]int{home: 2 + 5, nameRulesPath: 2} {
		clear(reads.counts)
		b.Open(path).Want(http.StatusOK)
		if got := reads.counts[store.Publisher]; got < 2 || got > most {
			t.Errorf("%s read %d publishers, want from 2 to %d", path, got, most)
		}
	}
}

func TestThePublishersPageCountsOnlyTheServersOfItsRows(t *testing.T) {
	t.Parallel()
	const serversEach, shortRead = 3, 200
	f, reads := startCounting(t)
	addOperators(f, 3*pageSize, serversEach)
	b := f.signIn(alex)
	clear(reads.counts)
	page := b.Open(publishersPath).Want(http.StatusOK)
	if got, want := reads.counts[store.Server], shortRead+pageSize*serversEach; got != want {
		t.Errorf("it read %d servers, want %d", got, want)
	}
	if got := page.Find(`td.num:contains("3 of")`).Length(); got != pageSize {
		t.Errorf("%d rows show 3 live servers, want all %d", got, pageSize)
	}
}

func TestTheServersPageShowsAFlagWhoseRecordIsGone(t *testing.T) {
	t.Parallel()
	f := start(t)
	o := f.Approved(0)
	p, err := f.Registry.Publisher(t.Context(), o.ID)
	f.Check(err)
	p.Flags = map[protocol.ServerID]registry.Flags{"0123456789abcdef": {Hidden: true}}
	put(f, registry.PublisherKey(o.ID), p)
	f.signIn(alex).Open(serversPath+"?show=hidden").Want(http.StatusOK, p.Name)
}
