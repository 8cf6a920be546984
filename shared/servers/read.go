package servers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// decode reads a record. One that can't be read counts as a close marker: it
// costs only its own entry, until its server's next publish replaces it.
func (s *Servers) decode(it store.Item) record {
	r, err := store.Decode[Server](it)
	if damage, damaged := errors.AsType[*store.Damage](err); damaged {
		damage.Log(s.log)
	} else if err != nil {
		s.log.Warn("a server's record can't be read", "error", err)
	}
	r.Value.Ref = refOf(it.Sort)
	return r
}

// refOf returns the Ref whose record has the given sort key.
func refOf(sort string) Ref {
	publisher, id, _ := strings.Cut(sort, "/")
	return Ref{Publisher: protocol.PublisherID(publisher), ID: protocol.ServerID(id)}
}

// records returns a publisher's records, or with "", everyone's.
func (s *Servers) records(ctx context.Context, publisher protocol.PublisherID) ([]record, error) {
	q := store.Query{Kind: store.Server}
	if publisher != "" {
		q.Prefix = string(publisher) + "/"
	}
	items, err := s.store.Range(ctx, q)
	return s.decodeAll(items), err
}

func (s *Servers) decodeAll(items []store.Item) []record {
	records := make([]record, len(items))
	store.InParallel(len(items), func(i int) { records[i] = s.decode(items[i]) })
	return records
}

// Get returns the given servers, in order, in one round trip. One that has no record comes as a close marker.
func (s *Servers) Get(ctx context.Context, refs ...Ref) ([]Server, error) {
	keys := make([]store.Key, len(refs))
	for i, ref := range refs {
		keys[i] = ref.Key()
	}
	items, err := s.store.Get(ctx, keys...)
	found := make([]Server, len(items))
	for i, it := range items {
		found[i] = s.decode(it).Value
	}
	return found, err
}

// All returns a publisher's servers, live or not, or with "", everyone's.
func (s *Servers) All(ctx context.Context, publisher protocol.PublisherID) ([]Server, error) {
	records, err := s.records(ctx, publisher)
	return serversIn(records), err
}

func serversIn(records []record) (all []Server) {
	all = slices.Grow(all, len(records))
	for i := range records {
		if server := &records[i].Value; !server.IsCloseMarker() {
			all = append(all, *server)
		}
	}
	return all
}

// BatchSize is about how many records one request for a web page reads. It is twice what the list holds.
const BatchSize = 1000

// Batch returns the servers of the publishers that come after the given id, and the span of those publishers.
// It stops at the end of the publisher with which it reaches the limit. A limit of 0 is none.
func (s *Servers) Batch(ctx context.Context, after protocol.PublisherID, limit int) ([]Server, registry.Span, error) {
	span, q := registry.Span{After: after}, store.Query{Kind: store.Server, Limit: limit}
	if after != "" {
		q.After = string(after) + "/~" // past every server id
	}
	items, err := s.store.Range(ctx, q)
	if err != nil || limit == 0 || len(items) < limit {
		return serversIn(s.decodeAll(items)), span, err
	}
	last := items[len(items)-1].Sort
	publisher, _, _ := strings.Cut(last, "/")
	span.Last = protocol.PublisherID(publisher)
	rest, err := s.store.Range(ctx, store.Query{Kind: store.Server, Prefix: publisher + "/", After: last})
	return serversIn(s.decodeAll(append(items, rest...))), span, err
}

// CountLive returns how many live servers each of the publishers has. Beyond
// one short read, which is all of a small master, it reads only their records.
func (s *Servers) CountLive(ctx context.Context, publishers []protocol.PublisherID) ([]int, error) {
	const shortRead, atOnce = 200, 10
	first, err := s.store.Range(ctx, store.Query{Kind: store.Server, Limit: shortRead})
	if err != nil {
		return nil, err
	}
	counts, now := make([]int, len(publishers)), s.now()
	var counting errgroup.Group
	counting.SetLimit(atOnce)
	for i, id := range publishers {
		counting.Go(func() (err error) {
			items, prefix := first, string(id)+"/"
			if len(first) == shortRead {
				items, err = s.store.Range(ctx, store.Query{Kind: store.Server, Prefix: prefix})
			}
			for _, it := range items {
				if strings.HasPrefix(it.Sort, prefix) && new(s.decode(it).Value).Live(now) {
					counts[i]++
				}
			}
			return err
		})
	}
	return counts, counting.Wait()
}

// Live returns the servers that are live now.
func (s *Servers) Live(ctx context.Context) ([]Server, error) {
	var live []Server
	err := s.EachLive(ctx, func(server *Server) { live = append(live, *server) })
	return live, err
}

// EachLive visits the servers that are live now. It decodes one at a time, to save memory.
func (s *Servers) EachLive(ctx context.Context, visit func(*Server)) error {
	_, err := s.each(ctx, func(server *Server, now time.Time) {
		if server.Live(now) {
			visit(server)
		}
	})
	return err
}

// each visits every record, and returns about how many bytes it read.
func (s *Servers) each(ctx context.Context, visit func(*Server, time.Time)) (bytes int, err error) {
	const attributes = 60 // an item's version, expiry and attribute names
	items, err := s.store.Range(ctx, store.Query{Kind: store.Server})
	if err != nil {
		return 0, err
	}
	now := s.now()
	for _, it := range items {
		bytes += attributes + len(it.Sort) + len(it.Data)
		visit(new(s.decode(it).Value), now)
	}
	return bytes, nil
}

// Publishers holds publishers by id.
type Publishers map[protocol.PublisherID]*registry.Publisher

// ReadPublishers adds to known the servers' publishers that it lacks. One that is
// missing or unreadable is added empty, so that none of its servers is listed.
func (s *Servers) ReadPublishers(ctx context.Context, servers []Server, known Publishers) error {
	ids := make([]protocol.PublisherID, len(servers))
	for i := range servers {
		ids[i] = servers[i].Publisher
	}
	return s.ReadPublishersByID(ctx, ids, known)
}

// ReadPublishersByID is ReadPublishers for a caller that has only their ids.
func (s *Servers) ReadPublishersByID(ctx context.Context, ids []protocol.PublisherID, known Publishers) error {
	var keys []store.Key
	for _, id := range ids {
		if known[id] == nil {
			known[id], keys = &registry.Publisher{ID: id}, append(keys, registry.PublisherKey(id))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	items, err := s.store.Get(ctx, keys...)
	for _, it := range items {
		if record, err := store.Decode[registry.Publisher](it); err != nil {
			s.log.Warn("a publisher's record can't be read, so its servers are not listed", "error", err)
		} else if record.Exists() {
			known[protocol.PublisherID(it.Sort)] = &record.Value
		}
	}
	return err
}
