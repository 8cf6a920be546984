package servers

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Delete takes a DELETE, which any key of the server's publisher may sign, even while it is suspended.
func (s *Servers) Delete(ctx context.Context, req Request) (answer protocol.PublishAnswer, err error) {
	a, err := s.begin(ctx, req)
	switch {
	case err != nil:
		return answer, err
	case a.standingErr != nil && protocol.CodeOf(a.standingErr) != protocol.CodePublisherSuspended:
		return answer, a.standingErr
	case a.record.Value.IsCloseMarker():
		return answer, protocol.Refuse(protocol.CodeNotFound, "this publisher has no such server")
	}
	return s.close(ctx, a)
}

// close unlists a server with one put. It takes nothing from anyone, so it needs no lock.
func (s *Servers) close(ctx context.Context, a *attempt) (answer protocol.PublishAnswer, err error) {
	if err := s.spend(ctx, s.closesByKey, a); err != nil {
		return answer, err
	}
	var old Server
	err = s.retry(ctx, a, func() error {
		now, server := s.now(), &a.record.Value
		// No allowance for another process's clock: the game never repeats a close, but it does publish again.
		if a.superseded(server, s.ArrivalAt(time.Time{})) {
			return nil
		}
		old = *server
		server.Arrival, server.Nonce, server.Slot = a.Arrival, a.Nonce, 0
		if server.EndedBy != CauseClosed {
			server.Ended, server.EndedBy = now.Unix(), CauseClosed
		}
		if server.IsCloseMarker() {
			// The master doesn't know this server, but its first publish may still be on its way.
			return store.Apply(ctx, s.store, putCloseMarker(a.record, now))
		}
		return store.Apply(ctx, s.store, putChanged(a.record))
	})
	if err != nil {
		return answer, err
	}
	if old.Live(s.now()) {
		s.announce(ctx, a, &old, &a.record.Value)
	}
	return s.answer(a, &a.record.Value), nil
}
