package servers

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Delete closes a server of the account's publisher, under any of its keys.
func (s *Servers) Delete(ctx context.Context, req Request) (protocol.PublishAnswer, error) {
	if own := s.decode(req.Account.Beside); !req.ID.Valid() || own.Value.IsCloseMarker() {
		return protocol.PublishAnswer{}, protocol.Refuse(protocol.CodeNotFound, "this publisher has no such server")
	}
	return s.close(ctx, req)
}

// close unlists a server with one put. It takes nothing from anyone, so it needs no lock.
func (s *Servers) close(ctx context.Context, req Request) (protocol.PublishAnswer, error) {
	if err := s.closesByKey.Spend(ctx, string(req.Account.Key.ID())); err != nil {
		return protocol.PublishAnswer{}, err
	}
	var server Server
	var wasLive bool
	err := s.withRecord(ctx, &req, func(own record) error {
		now := s.now()
		if server = own.Value; req.superseded(&server, now) {
			return nil
		}
		wasLive = server.Live(now)
		server.Arrival, server.Nonce, server.Slot = req.Arrival, req.Nonce, 0
		if server.EndedBy != CauseClosed {
			server.Ended, server.EndedBy = now.Unix(), CauseClosed
		}
		if own.Value = server; server.IsCloseMarker() {
			// Its first publish may still be in flight.
			return store.Apply(ctx, s.store, putCloseMarker(own, now))
		}
		return store.Apply(ctx, s.store, rewrite(own))
	})
	if err != nil {
		return protocol.PublishAnswer{}, err
	}
	if wasLive {
		store.ListChanges.Bump(ctx, s.store, s.log)
	}
	return s.answer(req, &server), nil
}
