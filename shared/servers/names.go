package servers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// The limits on a server's past names.
const (
	NameRetention = 30 * 24 * time.Hour
	MaxPastNames  = 20
)

// PastName is a name that a server's record once had. Only admins see it.
type PastName struct {
	Name  string `json:"name"`
	Until int64  `json:"until"` // when it was last published, in Unix seconds
}

type pastNames = store.Record[[]PastName]

// namesKey leaves the publisher out, so that a server's names can be found by its id after its record has gone.
func namesKey(id protocol.ServerID) store.Key { return store.PastNames.Key(string(id)) }

func withoutOverdueNames(names []PastName, now time.Time) []PastName {
	return slices.DeleteFunc(names, func(n PastName) bool { return now.Sub(time.Unix(n.Until, 0)) >= NameRetention })
}

// PastNames returns the names that a server has had in the last 30 days, newest first, but for the one in its record.
func (s *Servers) PastNames(ctx context.Context, server *Server) ([]PastName, error) {
	names, err := store.Load[[]PastName](ctx, s.store, namesKey(server.ID))
	past := slices.DeleteFunc(names.Value, func(n PastName) bool { return n.Name == server.Game.Name })
	return withoutOverdueNames(past, s.now()), err
}

// NameKeys returns the items that hold the server's names: its record, and its past names.
func (r Ref) NameKeys() []store.Key { return []store.Key{r.Key(), namesKey(r.ID)} }

// NamesIn returns the recent names in an item of NameKeys, newest first. An absent or damaged item has none.
func (s *Servers) NamesIn(it store.Item) (names []string) {
	if it.Kind == store.Server {
		if r, err := store.Decode[Server](it); err == nil && !r.Value.IsCloseMarker() {
			return []string{r.Value.Game.Name}
		}
		return nil
	}
	past, _ := store.Decode[[]PastName](it)
	for _, n := range withoutOverdueNames(past.Value, s.now()) {
		names = append(names, n.Name)
	}
	return names
}

// RecentNames returns the name in a server's record, if it has one, and then its past names. It uses
// Find, so it is only for an id that a person has typed.
func (s *Servers) RecentNames(ctx context.Context, id protocol.ServerID) ([]PastName, error) {
	if !id.Valid() {
		return nil, noSuchServer(id)
	}
	server := Server{Ref: Ref{ID: id}}
	ref, findErr := s.Find(ctx, id)
	if findErr == nil {
		found, err := s.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		server = found[0]
	} else if protocol.CodeOf(findErr) != protocol.CodeNotFound {
		return nil, findErr
	}
	names, err := s.PastNames(ctx, &server)
	if !server.IsCloseMarker() {
		names = slices.Insert(names, 0, PastName{Name: server.Game.Name, Until: server.Updated})
	}
	if err == nil && len(names) == 0 {
		err = findErr
	}
	return names, err
}

// rememberName keeps the name of a record that has been renamed or deleted. A failure loses only that name.
func (s *Servers) rememberName(ctx context.Context, old *Server) {
	if old.Game.Name == "" {
		return
	}
	err := store.Update(ctx, s.store, namesKey(old.ID), func(names pastNames) ([]store.Write, error) {
		others := slices.DeleteFunc(names.Value, func(n PastName) bool { return n.Name == old.Game.Name })
		names.Value = slices.Insert(others[:min(len(others), MaxPastNames-1)], 0, PastName{old.Game.Name, old.Updated})
		return []store.Write{putNames(names, s.now())}, nil
	})
	if err != nil {
		s.log.Warn("a server's past name was not kept", "error", err)
	}
}

func putNames(names pastNames, now time.Time) store.Write {
	names.Value = withoutOverdueNames(names.Value, now)
	if len(names.Value) == 0 {
		return names.Delete()
	}
	return names.PutUntil(time.Unix(names.Value[0].Until, 0).Add(NameRetention + store.ExpiryMargin).Unix())
}

func (s *Servers) purgeNames(ctx context.Context) error {
	all, err := store.LoadAll[[]PastName](ctx, s.store, store.Query{Kind: store.PastNames})
	errs, now := []error{err}, s.now()
	for _, names := range all {
		if len(withoutOverdueNames(slices.Clone(names.Value), now)) < len(names.Value) {
			errs = append(errs, store.ApplyUnlessChanged(ctx, s.store, putNames(names, now)))
		}
	}
	return errors.Join(errs...)
}
