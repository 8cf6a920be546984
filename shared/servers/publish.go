package servers

import (
	"context"
	"net/netip"
	"time"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// checkedPublish is an attempt whose body has passed every check that needs no storage.
type checkedPublish struct {
	*attempt
	body   protocol.Publish
	game   protocol.Listing
	target netip.AddrPort
}

// Publish takes a PUT. parseErr is what was wrong with its body, if anything: the
// protocol reports that only after the nonce and the publisher's standing.
func (s *Servers) Publish(
	ctx context.Context, req Request, body protocol.Publish, parseErr error,
) (answer protocol.PublishAnswer, err error) {
	a, err := s.begin(ctx, req)
	if err != nil {
		return answer, err
	}
	if a.standingErr != nil {
		return answer, a.standingErr
	}
	err = parseErr
	if err == nil {
		answer, err = s.publish(ctx, a, body)
	}
	if err != nil && !body.Closed {
		s.recordRefusal(ctx, a, body, err)
	}
	return answer, err
}

func (s *Servers) publish(ctx context.Context, a *attempt, body protocol.Publish) (answer protocol.PublishAnswer, err error) {
	p := checkedPublish{attempt: a, body: body}
	p.game, err = s.checkListing(a, body)
	if err != nil {
		return answer, err
	}
	if body.Closed {
		return s.close(ctx, a)
	}
	p.target, err = s.probeTarget(a.Request, body)
	if err != nil {
		return answer, err
	}
	if err := s.spend(ctx, s.publishesByKey, a); err != nil {
		return answer, err
	}

	var stored Server
	err = s.retry(ctx, a, func() (err error) {
		if a.standingErr != nil {
			return a.standingErr
		}
		stored, err = s.write(ctx, p)
		return err
	})
	if err != nil {
		return answer, err
	}
	answer = s.answer(a, &stored)
	if answer.Probe == protocol.ProbePending && answer.Reason == "" {
		answer.Reason = s.reasonForWait(ctx, &stored)
	}
	if answer.Listed && s.isSecondEntry(ctx, a, &stored) {
		answer.Warnings = append(answer.Warnings, Duplicate.Notice())
	}
	answer.Warnings = append(answer.Warnings, body.Warnings...)
	if stored.Game.HostKey == p.game.HostKey && stored.Game.Sequence > p.game.Sequence {
		answer.Warnings = append(answer.Warnings, "listing has a lower sequence than the one that the master holds, which stays")
	}
	return answer, nil
}

// spend counts a request against its key's limit, which grows with its publisher's quota.
func (s *Servers) spend(ctx context.Context, limit *ratelimit.Limiter, a *attempt) error {
	return limit.SpendWithQuota(ctx, string(a.account.Key.ID()), s.registry.Standing(a.account.Publisher.Value).Quota)
}

// checkListing checks the server id, and returns the verified listing. A close needs none.
func (s *Servers) checkListing(a *attempt, body protocol.Publish) (game protocol.Listing, err error) {
	if want := protocol.NewServerID(a.account.Key.ID(), body.Instance); want != a.ID {
		return game, protocol.Refuse(protocol.CodeServerID,
			"the server id of this key and the instance %s is %s", body.Instance, want)
	}
	if body.Closed && len(body.Listing) == 0 {
		return game, nil
	}
	game, err = protocol.VerifyListing(body.Listing)
	if err != nil {
		return game, err
	}
	if made, now := int64(game.Time), s.now().Unix(); !protocol.Within(made, now, protocol.MaxListingSkew) {
		return game, protocol.Refuse(protocol.CodeListing,
			"the listing's time is %+d s from the master's, and an hour is allowed", made-now)
	}
	return game, nil
}

// probeTarget returns where the server is to be probed, or why the master may not send there.
func (s *Servers) probeTarget(req Request, body protocol.Publish) (target netip.AddrPort, err error) {
	target, declared := body.Address, body.Address.IsValid()
	if !declared {
		target = netip.AddrPortFrom(req.Source, body.TunnelPort)
	}
	switch {
	case protocol.Global(target.Addr()), !declared && !s.settings.Probe: // allowed
	case req.Relayed:
		err = protocol.BadField("address", "is unknown: the master sees only a proxy's. "+
			"The proxy must send X-Forwarded-For, and be in the master's MASTER_TRUSTED_PROXIES")
	case protocol.MayProbe(target.Addr(), req.Source): // allowed, since the publish came from a private address too
	case declared:
		err = protocol.BadField("address",
			"is not globally routable: set network.public_address to this server's address on the internet")
	default:
		err = protocol.BadField("address", "is needed, because the request's source is not globally routable: "+
			"set network.public_address and server.master_publish_address")
	}
	return target, err
}

// write stores p as a heartbeat or an admission, and returns the record as it then is.
func (s *Servers) write(ctx context.Context, p checkedPublish) (Server, error) {
	now, old := s.now(), p.record.Value
	if p.superseded(&old, Arrival(now.Add(maxClockSpread).UnixNano())) {
		s.confirmRules(ctx, p.attempt, &old)
		return old, nil
	}
	fullAt, err := spendServerBudget(old.BudgetFullAt, p.Arrival, s.settings.PublishMinInterval)
	if err != nil {
		return Server{}, err
	}
	next := record{Item: p.record.Item, Value: applyPublish(old, p, now)}
	next.Value.BudgetFullAt = fullAt
	next.Value.Inherits = inheritedHide(&old, &next.Value, nil, &p.account.Publisher.Value, now)
	newTexts, err := s.checkRules(ctx, p.attempt, &old, &next.Value)
	if err != nil {
		return Server{}, err
	}

	quota := s.registry.Standing(p.account.Publisher.Value).Quota
	heartbeat := old.Live(now) && old.Game.HostKey == p.game.HostKey && old.Quota <= quota
	if heartbeat {
		err = store.Apply(ctx, s.store, putPublished(next))
	} else {
		next.Value, err = s.admit(ctx, &p.queue, admission{quota: quota, old: old, own: next, publisher: p.account.Publisher})
	}
	if err != nil {
		return Server{}, err
	}
	if newTexts {
		s.confirmRules(ctx, p.attempt, &next.Value)
	}
	s.announce(ctx, p.attempt, &old, &next.Value)
	if next.Value.Game.Name != old.Game.Name {
		s.rememberName(ctx, &old)
	}
	return next.Value, nil
}

// spendServerBudget is the limit on one server: one publish each interval, in bursts of two.
// It is the GCRA algorithm, whose only state is the time at which the budget is full again.
func spendServerBudget(fullAt, arrival Arrival, interval time.Duration) (Arrival, error) {
	step := Arrival(interval)
	if fullAt < arrival || fullAt > arrival+2*step+Arrival(maxClockSpread) { // or the clock was set back
		fullAt = arrival
	}
	if wait := time.Duration(fullAt - step - arrival); wait > 0 && interval > 0 {
		return 0, protocol.TooFast("publishes of this server", int64((wait+time.Second-1)/time.Second))
	}
	return fullAt + step, nil
}

// applyPublish returns old with p applied. Only an admission changes its slot.
func applyPublish(old Server, p checkedPublish, now time.Time) Server {
	next := old
	next.Key, next.Instance = p.account.Key, p.body.Instance
	next.Variant, next.Build, next.Region = p.body.Variant, p.body.Build, p.body.Region
	next.Dedicated, next.Serial = p.body.Dedicated, p.body.Serial
	next.Source, next.Target, next.Declared = p.Source, p.target, p.body.Address.IsValid()
	next.Updated, next.Arrival, next.Nonce = now.Unix(), p.Arrival, p.Nonce
	next.Ended, next.EndedBy = 0, ""
	if !old.Live(now) {
		next.Started, next.PastCut = now.Unix(), 0
	}

	restarted := old.Game.HostKey != p.game.HostKey // a game makes a new host key each time it starts
	if restarted || p.game.Sequence >= old.Game.Sequence {
		next.Listing, next.Game = p.body.Listing, p.game
	}
	if restarted || p.game.Sequence > old.Game.Sequence {
		next.Renewed = now.Unix()
	}
	next.Churn = churnAfter(&old, &next, now)
	next.Probe = old.Probe.afterPublish(now, publishChange{
		arrival:   p.Arrival,
		moved:     old.Target != p.target,
		returned:  !old.Live(now),
		restarted: restarted,
		trusted:   p.account.Publisher.Value.Flags[p.ID].Trusted,
	})
	return next
}

// answer tells a server how it stands.
func (s *Servers) answer(a *attempt, server *Server) protocol.PublishAnswer {
	now := s.now()
	answer := protocol.PublishAnswer{
		OK: true, ServerID: a.ID, Interval: protocol.PublishInterval, TTL: protocol.TTL,
		ObservedAddress: a.Source, MasterTime: now.Unix(),
		Closed: server.IsCloseMarker() || server.EndedBy == CauseClosed,
	}
	if answer.Closed {
		return answer
	}
	state := s.StateOf(server, &a.account.Publisher.Value, a.rules, now)
	answer.Listed, answer.Hidden = state.Listed, state.Hidden()
	answer.Probe, answer.Reachable = state.Probe, state.Reachable()
	if state.Probe == protocol.ProbePending || state.Probe == protocol.ProbeFailed {
		answer.ProbeAddress = server.Target
	}
	if server.overfull() {
		answer.Warnings = append(answer.Warnings, Overfull.Notice())
	}
	if state.Unranked {
		answer.Warnings = append(answer.Warnings, UnrankedNotice)
	}
	switch {
	case answer.Hidden:
		answer.Reason = state.HiddenReason(a.ID)
	case state.Live:
		answer.Reason = reasonOf(server.Trouble(state, now))
	}
	return answer
}
