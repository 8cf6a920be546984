package servers

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// MarkPastCut notes in each live server's record whether a full list leaves it out, so that explaining one
// server needs no reading of all the others. leftOut returns those servers, and is called only if there may be any.
func (s *Servers) MarkPastCut(ctx context.Context, leftOut func() (map[protocol.ServerID]bool, error)) error {
	live, err := s.Live(ctx)
	var past map[protocol.ServerID]bool
	if len(live) > protocol.MaxListEntries {
		past, err = leftOut()
	}
	if err != nil {
		return err
	}
	var errs []error
	for i := range live {
		server := &live[i]
		if past[server.ID] == (server.PastCut != 0) {
			continue
		}
		errs = append(errs, store.Update(ctx, s.store, server.Ref.Key(), func(r record) ([]store.Write, error) {
			if r.Value.Slot == 0 {
				return nil, nil
			}
			r.Value.PastCut = 0
			if past[server.ID] {
				r.Value.PastCut = s.now().Unix()
			}
			return []store.Write{putChanged(r)}, nil
		}))
	}
	return errors.Join(errs...)
}
