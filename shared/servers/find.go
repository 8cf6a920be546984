package servers

import (
	"context"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/store"
)

// Find returns the Ref of a server that has a record, a flag or a history, or not_found. Without a
// hint it reads every record, so it is only for an id that a person has typed with no publisher.
func (s *Servers) Find(ctx context.Context, id protocol.ServerID) (Ref, error) {
	if !id.Valid() {
		return Ref{}, noSuchServer(id)
	}
	if ref, found, err := s.findByHint(ctx, id); err != nil || found {
		return ref, err
	}
	items, err := s.store.Range(ctx, store.Query{Kind: store.Server})
	if err != nil {
		return Ref{}, err
	}
	var found *Server
	for _, it := range items {
		if !strings.HasSuffix(it.Sort, "/"+string(id)) {
			continue
		}
		// A key that changed hands leaves an older record of the same id.
		if server := new(s.decode(it).Value); !server.IsCloseMarker() && (found == nil || server.Updated > found.Updated) {
			found = server
		}
	}
	if found != nil {
		return found.Ref, nil
	}
	flagged, err := s.registry.Flagged(ctx, registry.Span{})
	if err != nil {
		return Ref{}, err
	}
	for _, p := range flagged {
		if p.Flags[id].Any() {
			return Ref{Publisher: p.ID, ID: id}, nil
		}
	}
	past, known, err := s.FindPast(ctx, func(past PastServer) bool { return past.ID == id })
	if err == nil && !known {
		err = noSuchServer(id)
	}
	return past.Ref, err
}

func noSuchServer(id protocol.ServerID) error {
	return protocol.Refuse(protocol.CodeNotFound, "there is no server %q", protocol.Sanitize(string(id), 16))
}

func (s *Servers) hints() index.Hints { return index.Hints{Store: s.store, Kind: store.Server} }

// KeepHints notes the publisher of each of the master's servers, for Find.
func (s *Servers) KeepHints(ctx context.Context, all []Server) error {
	publishers := make(map[string]string, len(all))
	for i := range all {
		publishers[string(all[i].ID)] = string(all[i].Publisher)
	}
	return s.hints().Keep(ctx, publishers, s.now())
}

// findByHint returns the server that a hint leads to, unless its record is gone or its key has changed hands.
func (s *Servers) findByHint(ctx context.Context, id protocol.ServerID) (ref Ref, found bool, err error) {
	publisher, err := s.hints().Find(ctx, string(id))
	if err != nil || publisher == "" {
		return ref, false, err
	}
	ref = Ref{Publisher: protocol.PublisherID(publisher), ID: id}
	records, err := s.Get(ctx, ref)
	if err != nil || records[0].IsCloseMarker() {
		return ref, false, err
	}
	owner, err := s.registry.LoadOwner(ctx, records[0].Key.ID())
	return ref, owner.Value.Publisher == ref.Publisher, store.SkipDamage(ctx, err)
}
