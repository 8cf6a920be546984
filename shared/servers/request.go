package servers

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// Request is a request about one server, whose signature has been checked.
type Request struct {
	ID      protocol.ServerID
	Signer  registry.Owner
	Nonce   protocol.Nonce // not spent yet
	Arrival Arrival
	Source  netip.Addr
	// Relayed is set if Source is the address of a proxy that the master was not told to trust.
	Relayed bool
}

// Arrival is when a request reached the master, in Unix nanoseconds. It puts a server's requests in order.
type Arrival int64

// ArrivalAt returns the arrival of a request that was received at the given time. For a zero
// time it reads the clock, and never returns the same arrival twice, however coarse the clock is.
func (s *Servers) ArrivalAt(received time.Time) Arrival {
	if !received.IsZero() {
		return Arrival(received.UnixNano())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := Arrival(s.now().UnixNano())
	if behind := time.Duration(s.lastArrival - now); behind >= 0 && behind < time.Second {
		now = s.lastArrival + 1
	}
	s.lastArrival = now
	return now
}

// maxClockSpread is how far apart the clocks of a master's processes may be. A
// record from further in the future means that a clock was set back.
const maxClockSpread = time.Second

// superseded reports whether this request, or a later one, has been applied to s.
// An arrival after latest was noted before the clock was set back, and so is not later.
func (r Request) superseded(s *Server, latest Arrival) bool {
	same := s.Nonce == r.Nonce && s.Arrival == r.Arrival
	later := s.Arrival > r.Arrival && s.Arrival <= latest
	return same || later
}

// attempt is a request, with what the store held for it when it was last read.
type attempt struct {
	Request
	account     registry.Account
	standingErr error          // why the account may not publish, if it may not
	record      record         // the server's, which may be absent
	rules       *namerules.Set // see checkRules
	queue       queue
}

// begin spends the request's nonce, and in the same round trip reads its publisher and its record.
func (s *Servers) begin(ctx context.Context, req Request) (*attempt, error) {
	spent := make(chan error, 1)
	go func() { spent <- registry.SpendNonce(ctx, s.store, s.now(), req.Signer.PublicKey.ID(), req.Nonce) }()
	a := &attempt{Request: req, queue: queue{deadline: time.Now().Add(maxQueueTime)}}
	err := s.read(ctx, a)
	return a, cmp.Or(err, <-spent)
}

func (s *Servers) read(ctx context.Context, a *attempt) error {
	ref := Ref{Publisher: a.Signer.Publisher, ID: a.ID}
	if !ref.ID.Valid() {
		ref.ID = "invalid" // it is refused later, and must not become a storage key
	}
	var publisher store.Item
	if ref.Publisher != "" {
		items, err := s.store.Get(ctx, registry.PublisherKey(ref.Publisher), ref.Key())
		if err != nil {
			return err
		}
		publisher, a.record = items[0], s.decode(items[1])
	}
	account, err := s.registry.AccountFrom(ctx, a.Signer, publisher)
	if err != nil {
		return err
	}
	if current := account.Publisher.Value.ID; current != "" && current != ref.Publisher {
		a.Signer.Publisher = current // the key has moved to another publisher
		return s.read(ctx, a)
	}
	a.account, a.standingErr = account, s.registry.CheckAccount(account)
	return nil
}

// retry calls write until it meets no conflict. After each one, it reads the publisher and the record again.
func (s *Servers) retry(ctx context.Context, a *attempt, write func() error) error {
	stale := false
	return store.Retry(ctx, func() error {
		if stale {
			if err := s.read(ctx, a); err != nil {
				return err
			}
		}
		stale = true
		return write()
	})
}
