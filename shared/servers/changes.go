package servers

import (
	"cmp"
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// announce moves the counters whose readers would notice that a request changed a record from old to next.
func (s *Servers) announce(ctx context.Context, a *attempt, old, next *Server) {
	now := s.now()
	heartbeat := old.Live(now) && next.Live(now) && old.Game.HostKey == next.Game.HostKey
	// Whatever else a heartbeat changes shows when the list's snapshot ends.
	matters := !heartbeat || next.Probe.Status != old.Probe.Status || next.moderationDiffersFrom(old)
	if matters && (old.Live(now) || next.Live(now)) && s.mayBeListed(ctx, a.account.Publisher, old, next) {
		store.ListChanges.Bump(ctx, s.store, s.log)
	}
	s.tellProbers(ctx, old, next)
}

// mayBeListed reports whether any list could have shown either record. Call it after the commit.
func (s *Servers) mayBeListed(ctx context.Context, publisher store.Record[registry.Publisher], old, next *Server) bool {
	now := s.now()
	if s.StateOf(old, &publisher.Value, nil, now).Listed || s.StateOf(next, &publisher.Value, nil, now).Listed {
		return true
	}
	// A decision may have listed it since the publisher was read. One that comes after this read moves the counter itself.
	current, err := s.store.Get(ctx, publisher.Key)
	return err != nil || current[0].Version != publisher.Version
}

// tellProbers moves the probers' counter if a round has become due or void, or a witness has come or gone.
func (s *Servers) tellProbers(ctx context.Context, old, next *Server) {
	if !s.settings.Probe {
		return
	}
	now := s.now()
	reachable := func(server *Server) bool { return server.Live(now) && server.Probe.Status == protocol.ProbeOK }
	newRound := next.ProbeDue(now) && (!old.ProbeDue(now) || next.Probe.Generation != old.Probe.Generation)
	switch {
	case newRound && old.Live(now) && old.Probe.AwaitsRetry(now) && next.Probe.Generation == old.Probe.Generation:
		store.ProbeChanges.Nudge(ctx, s.store, s.log) // probers know which servers may ask, so this needs no note
	case newRound, reachable(old) != reachable(next), old.ProbeDue(now) && !next.Live(now):
		s.noteForProbers(ctx, cmp.Or(next.Ref, old.Ref))
	}
}
