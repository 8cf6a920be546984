package servers

import (
	"context"
	"net/netip"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Request is a verified, unreplayed request about one server.
type Request struct {
	ID      protocol.ServerID
	Arrival Arrival
	Nonce   protocol.Nonce
	Source  netip.Addr
	// Relayed is set if Source is a proxy's that the master was not told to trust.
	Relayed bool
	// Account has the server's record beside it.
	Account registry.Account
}

// Ref returns the name of the request's record.
func (r Request) Ref() Ref { return Ref{r.Account.Publisher.Value.ID, r.ID} }

// maxClockSpread is how far apart the clocks of a master's processes may be. A
// record from further in the future means that a clock was set back.
const maxClockSpread = 30 * time.Second

// superseded reports whether this request, or a later one, has been applied to s.
func (r Request) superseded(s *Server, now time.Time) bool {
	return s.Nonce == r.Nonce && s.Arrival == r.Arrival ||
		s.Arrival > r.Arrival && time.Unix(0, int64(s.Arrival)).Sub(now) < maxClockSpread
}

// publish is a request whose body has passed every check that needs no storage.
type publish struct {
	Request
	body   protocol.Publish
	game   protocol.Listing
	target netip.AddrPort
}

// Publish takes a publish from an account that may publish.
func (s *Servers) Publish(ctx context.Context, req Request, body protocol.Publish) (protocol.PublishAnswer, error) {
	p, err := s.check(req, body)
	if err != nil {
		return protocol.PublishAnswer{}, err
	}
	if body.Closed {
		return s.close(ctx, req)
	}
	if err := s.publishesByKey.Spend(ctx, string(req.Account.Key.ID())); err != nil {
		return protocol.PublishAnswer{}, err
	}

	var taken Server
	err = s.withRecord(ctx, &p.Request, func(own record) (err error) {
		if err := s.registry.Admit(p.Account); err != nil {
			return err
		}
		taken, err = s.take(ctx, p, own)
		return err
	})
	if err != nil {
		return protocol.PublishAnswer{}, err
	}
	answer := s.answer(p.Request, &taken)
	answer.Warnings = body.Warnings
	if taken.Game.HostKey == p.game.HostKey && taken.Game.Sequence > p.game.Sequence {
		answer.Warnings = append(answer.Warnings, "listing has a lower sequence than the one that the master holds, which stays")
	}
	return answer, nil
}

// withRecord calls decide on the record that came with req, and after a
// conflict, on the record and the publisher as they are then.
func (s *Servers) withRecord(ctx context.Context, req *Request, decide func(own record) error) error {
	fresh := true
	return store.Retry(ctx, func() (err error) {
		if !fresh {
			ref := req.Ref()
			items, err := s.store.Get(ctx, req.Account.Publisher.Key, ref.Key())
			if err != nil {
				return err
			}
			if req.Account.Publisher, err = store.Decode[registry.Publisher](items[0]); err != nil {
				return err
			}
			req.Account.Beside = items[1]
		}
		fresh = false
		return decide(s.decode(req.Account.Beside))
	})
}

func (s *Servers) check(req Request, body protocol.Publish) (p publish, err error) {
	p = publish{Request: req, body: body, target: body.Address}
	if want := protocol.NewServerID(req.Account.Key.ID(), body.Instance); want != req.ID {
		return p, protocol.Refuse(protocol.CodeServerID, "the server id of this key and the instance %s is %s", body.Instance, want)
	}
	if len(body.Listing) > 0 || !body.Closed {
		if p.game, err = protocol.VerifyListing(body.Listing); err != nil {
			return p, err
		}
		if made, now := int64(p.game.Time), s.now().Unix(); !protocol.Within(made, now, protocol.MaxListingSkew) {
			return p, protocol.Refuse(protocol.CodeListing, "the listing's time is %+d s from the master's, and an hour is allowed", made-now)
		}
	}
	if body.Closed {
		return p, nil
	}

	declared := body.Address.IsValid()
	if !declared {
		p.target = netip.AddrPortFrom(req.Source, body.TunnelPort)
	}
	switch address := p.target.Addr(); {
	case protocol.Global(address), !declared && !s.settings.Probe:
	case req.Relayed:
		err = protocol.BadField("address", "is unknown: the request came through a proxy that is not in the master's MASTER_TRUSTED_PROXIES, or sends no X-Forwarded-For")
	case protocol.MayProbe(address, req.Source):
	case declared:
		err = protocol.BadField("address", "is not globally routable: set network.public_address to this server's address on the internet")
	default:
		err = protocol.BadField("address", "is needed, because the request's source is not globally routable: set network.public_address and server.master_publish_address")
	}
	return p, err
}

// take applies p to its record, and returns the record as it then is.
func (s *Servers) take(ctx context.Context, p publish, own record) (Server, error) {
	now, old := s.now(), own.Value
	if p.superseded(&old, now) {
		return old, nil
	}
	paced, err := pace(old.Paced, p.Arrival, s.settings.PublishMinInterval)
	if err != nil {
		return Server{}, err
	}
	own.Value = advance(old, p, now)
	own.Value.Paced = paced

	quota := s.registry.Standing(p.Account.Publisher.Value).Quota
	heartbeat := old.Live(now) && old.Game.HostKey == p.game.HostKey && old.Quota <= quota
	if heartbeat {
		err = store.Apply(ctx, s.store, renew(own))
	} else {
		own.Value, err = s.admit(ctx, p, own, old, quota)
	}
	if err != nil {
		return Server{}, err
	}
	if !heartbeat || own.Value.Probe != old.Probe {
		store.ListChanges.Bump(ctx, s.store, s.log)
	}
	return own.Value, nil
}

// renew returns the write that stores a record which has just published.
func renew(r record) store.Write { return r.PutUntil(r.Value.deadline().Add(store.Backstop).Unix()) }

// pace is the per-server limit, as GCRA: one publish each interval, in bursts of two.
func pace(whole, arrival Arrival, interval time.Duration) (Arrival, error) {
	step := Arrival(interval)
	if whole < arrival || whole > arrival+2*step+Arrival(maxClockSpread) {
		whole = arrival
	}
	if wait := time.Duration(whole - step - arrival); wait > 0 && interval > 0 {
		return 0, protocol.TooFast("publishes of this server", int64((wait+time.Second-1)/time.Second))
	}
	return whole + step, nil
}

// advance returns old with p applied, but for its slot.
func advance(old Server, p publish, now time.Time) Server {
	next := old
	next.Key, next.Instance = p.Account.Key, p.body.Instance
	next.Variant, next.Build, next.Region = p.body.Variant, p.body.Build, p.body.Region
	next.Dedicated, next.Serial = p.body.Dedicated, p.body.Serial
	next.Source, next.Target, next.Declared = p.Source, p.target, p.body.Address.IsValid()
	next.Updated, next.Arrival, next.Nonce = now.Unix(), p.Arrival, p.Nonce
	next.Ended, next.EndedBy = 0, ""
	if !old.Live(now) {
		next.Started = now.Unix()
	}

	restarted := old.Game.HostKey != p.game.HostKey
	if restarted || p.game.Sequence >= old.Game.Sequence {
		next.Listing, next.Game = p.body.Listing, p.game
	}
	if restarted || p.game.Sequence > old.Game.Sequence {
		next.Renewed = now.Unix()
	}
	next.Probe = old.Probe.afterPublish(now, change{
		arrival:   p.Arrival,
		moved:     old.Target != p.target,
		returned:  !old.Live(now),
		restarted: restarted,
		trusted:   p.Account.Publisher.Value.Flags[p.ID].Trusted,
	})
	return next
}

// answer tells a server how it stands.
func (s *Servers) answer(req Request, server *Server) protocol.PublishAnswer {
	now := s.now()
	answer := protocol.PublishAnswer{
		OK: true, ServerID: req.ID, Interval: protocol.PublishInterval, TTL: protocol.TTL,
		ObservedAddress: req.Source, MasterTime: now.Unix(),
	}
	if answer.Closed = server.IsCloseMarker() || server.EndedBy == CauseClosed; answer.Closed {
		return answer
	}
	state := s.StateOf(server, &req.Account.Publisher.Value, now)
	answer.Listed, answer.Probe, answer.Reachable = state.Listed, state.Probe, state.Reachable()
	if state.Probe == protocol.ProbePending || state.Probe == protocol.ProbeFailed {
		answer.ProbeAddress = server.Target
	}
	if state.Probe == protocol.ProbeFailed {
		answer.Reason = FirewallHint(server)
	}
	if answer.Hidden = state.Flags.Hidden; answer.Hidden {
		answer.Reason = HiddenReason(state.Flags)
	}
	return answer
}
