// Package list builds the list of servers that players fetch.
//
// A Snapshot is every listed server at one moment. The Cache serves the same one
// until the change counter moves, one of its servers expires, or MaxAge passes.
// A Filter then selects a request's entries from it.
package list

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// MaxAge is the longest that one snapshot is served.
	MaxAge = 5 * time.Second
	// publishersMaxAge bounds how long a decision stays unseen if the change counter failed to move.
	publishersMaxAge = time.Minute
	rebuildTimeout   = 15 * time.Second
)

// Snapshot is the listed servers at one moment. It is shared: don't change it.
type Snapshot struct {
	Time    time.Time
	Entries []protocol.Entry // all of them, in the list's order
	Rules   *namerules.Set   // the name rules that it was built with

	keys   map[protocol.ServerID]protocol.PublicKey
	doubts map[protocol.ServerID]servers.Doubt

	err            error          // servers.ErrOutage or nil. It is kept like a list, so that asking again reads no more
	revision       store.Revision // as read before the rebuild
	standing       store.Revision // likewise
	expires        time.Time
	publishers     servers.Publishers
	publishersRead time.Time
}

func (s *Snapshot) validFor(current store.Revision, now time.Time) bool {
	return s != nil && s.revision == current && now.Before(s.expires) && s.Time.Sub(now) < MaxAge
}

func (s *Snapshot) orError() (*Snapshot, error) {
	if s.err != nil {
		return nil, s.err
	}
	return s, nil
}

// Cache builds snapshots of the list, and keeps the latest.
type Cache struct {
	store    store.Store
	now      func() time.Time
	settings *config.Settings
	servers  *servers.Servers
	ration   *ration // nil unless the servers' table has provisioned capacity

	latest   atomic.Pointer[Snapshot]
	rebuilds singleflight.Group
}

// New returns a cache that has read nothing yet.
func New(s store.Store, now func() time.Time, settings *config.Settings, all *servers.Servers) *Cache {
	c := &Cache{store: s, now: now, settings: settings, servers: all}
	if settings.Provisioned {
		c.ration = newRation(s, now, settings, all)
	}
	return c
}

// Snapshot returns the list as it is now. Between rebuilds that takes one small read.
// It returns servers.ErrOutage in place of a list that the master's own failure has emptied.
func (c *Cache) Snapshot(ctx context.Context) (*Snapshot, error) {
	now := c.now()
	current, err := store.ListChanges.Read(ctx, c.store)
	if err != nil {
		return nil, err
	}
	for {
		if latest := c.latest.Load(); latest.validFor(current, now) {
			return latest.orError()
		}
		// Only requests that read the same revision share a rebuild: one that
		// began under an older one may have missed what moved it.
		rebuilt, err, _ := c.rebuilds.Do(strconv.FormatInt(int64(current), 10), func() (any, error) {
			return c.rebuild(ctx, current)
		})
		if err != nil {
			return nil, err
		}
		if snapshot, ok := rebuilt.(*Snapshot); ok && now.Before(snapshot.expires) {
			return snapshot.orError()
		}
		now = c.now()
	}
}

func (c *Cache) rebuild(ctx context.Context, current store.Revision) (*Snapshot, error) {
	// Others wait for this rebuild, so it outlives the request that began it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rebuildTimeout)
	defer cancel()
	now := c.now()
	standing, err := store.StandingChanges.Read(ctx, c.store)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{
		Time: now, Entries: []protocol.Entry{}, revision: current, standing: standing, expires: now.Add(MaxAge),
		publishers: servers.Publishers{}, publishersRead: now,
	}
	last := c.latest.Load()
	if last != nil && last.standing == standing && now.Sub(last.publishersRead).Abs() < publishersMaxAge {
		snapshot.publishers, snapshot.publishersRead = maps.Clone(last.publishers), last.publishersRead
		snapshot.Rules = last.Rules
	} else {
		rules, err := c.servers.NameRules(ctx)
		if err != nil {
			return nil, err
		}
		snapshot.Rules = rules
	}

	live, err := c.readServers(ctx, snapshot)
	if errors.Is(err, servers.ErrOutage) {
		snapshot.err = err
	} else if err != nil {
		return nil, err
	}
	if err := c.servers.ReadPublishers(ctx, live, snapshot.publishers); err != nil {
		return nil, err
	}
	snapshot.keys = make(map[protocol.ServerID]protocol.PublicKey, len(live))
	now = snapshot.Time
	listed := make([]*servers.Server, 0, len(live))
	for i := range live {
		server, publisher := &live[i], snapshot.publishers[live[i].Publisher]
		if state := c.servers.StateOf(server, publisher, snapshot.Rules, now); state.Listed {
			listed = append(listed, server)
			snapshot.keys[server.ID] = server.Key
			snapshot.Entries = append(snapshot.Entries, c.entry(server, publisher, state))
			if server.Expiry().Before(snapshot.expires) {
				snapshot.expires = server.Expiry()
			}
		}
	}
	snapshot.doubts = servers.Doubts(listed)
	slices.SortFunc(snapshot.Entries, listOrder)
	c.latest.Store(snapshot)
	return snapshot, nil
}

// readServers returns the live servers. A shared copy of them may be older or newer than the snapshot, so it
// sets the snapshot's times to match.
func (c *Cache) readServers(ctx context.Context, snapshot *Snapshot) ([]servers.Server, error) {
	if c.ration == nil {
		live, _, err := c.servers.LiveForList(ctx)
		return live, err
	}
	live, readAt, err := c.ration.read(ctx, snapshot.revision)
	snapshot.Time, snapshot.expires = c.now(), readAt.Add(MaxAge)
	return live, err
}

func (c *Cache) entry(server *servers.Server, publisher *registry.Publisher, state servers.State) protocol.Entry {
	entry := protocol.Entry{
		ID: server.ID, Publisher: publisher.Info(), Variant: server.Variant, Build: server.Build, Region: server.Region,
		Dedicated: server.Dedicated, Reachable: state.Reachable(), Updated: server.Updated, Listing: server.Listing,
	}
	entry.Describe(server.Game)
	if server.Declared && c.settings.ServeAddresses {
		entry.Address = server.Target
	}
	return entry
}

func listOrder(a, b protocol.Entry) int {
	switch {
	case a.Dedicated == b.Dedicated:
		return cmp.Or(cmp.Compare(b.Players, a.Players), cmp.Compare(a.ID, b.ID))
	case a.Dedicated:
		return -1
	default:
		return 1
	}
}

// Key returns the publisher's key that signs an entry's publishes.
func (s *Snapshot) Key(id protocol.ServerID) protocol.PublicKey { return s.keys[id] }

// Doubt returns why an entry's numbers can't be true, or "". An entry with a doubt counts in no total or ranking.
func (s *Snapshot) Doubt(id protocol.ServerID) servers.Doubt { return s.doubts[id] }

// Find returns a listed server's entry, even one that a full list leaves out.
func (s *Snapshot) Find(id protocol.ServerID) (protocol.Entry, bool) {
	if i := slices.IndexFunc(s.Entries, func(e protocol.Entry) bool { return e.ID == id }); i >= 0 {
		return s.Entries[i], true
	}
	return protocol.Entry{}, false
}

// OfPublisher returns a publisher's listed servers.
func (s *Snapshot) OfPublisher(publisher protocol.PublisherID) []protocol.Entry {
	var entries []protocol.Entry
	for i := range s.Entries {
		if s.Entries[i].Publisher.ID == publisher {
			entries = append(entries, s.Entries[i])
		}
	}
	return entries
}
