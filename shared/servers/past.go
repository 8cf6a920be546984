package servers

import (
	"context"
	"slices"
)

// PastServer is a server that the history has. Its page and its rank outlast its record, so admins must reach it too.
type PastServer struct {
	Ref
	Name string // the last that was listed
}

// UseHistory says where Past finds its servers. Package history can't be imported here, since it imports this one.
func (s *Servers) UseHistory(past func(context.Context) ([]PastServer, error)) { s.past = past }

// Past returns the servers of the history, those seen last first. It reads much, so try the records first.
func (s *Servers) Past(ctx context.Context) ([]PastServer, error) {
	if s.past == nil {
		return nil, nil
	}
	return s.past(ctx)
}

// AsRecord returns what stands in for the server's record: a close marker with its name.
func (p PastServer) AsRecord() Server {
	server := Server{Ref: p.Ref}
	server.Game.Name = p.Name
	return server
}

// FindPast returns the first of Past's servers that matches.
func (s *Servers) FindPast(ctx context.Context, matches func(PastServer) bool) (_ PastServer, found bool, _ error) {
	all, err := s.Past(ctx)
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true, nil
	}
	return PastServer{}, false, err
}
