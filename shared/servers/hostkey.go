package servers

import (
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// hold is a publisher's right to a host key: the newest listing that it has shown, and when.
// Anyone can copy a listing from the list, but only the real host can sign a newer one.
// So a publisher that shows no newer listing for the TTL loses the key to one that does.
type hold struct {
	Sequence uint32 `json:"sequence,omitempty"`
	Renewed  int64  `json:"renewed,omitempty"`
}

func (s *Server) hold() hold { return hold{Sequence: s.Game.Sequence, Renewed: s.Renewed} }

// newer returns the hold with the newer listing. For the same listing, it returns the one that showed it first.
func (h hold) newer(other hold) hold {
	if other.Sequence > h.Sequence || other.Sequence == h.Sequence && other.Renewed < h.Renewed {
		return other
	}
	return h
}

// takeHostKey takes the listing's host key from any other publisher that has lost its right to it.
func (a *admission) takeHostKey(reg *registry.Registry) error {
	own := &a.own.Value
	for _, r := range a.rivalRecords {
		holder := &r.Value
		if holder.Slot == 0 || holder.Game.HostKey != own.Game.HostKey {
			continue
		}
		if holder.Live(a.now) {
			mayHold := hideOf(holder.Subject(), &a.rival, a.now) == nil && reg.MayPublish(a.rival, holder.Key) == nil
			// Both listings' times are the host's, so this holds however a copier takes turns with old listings.
			outdated := int64(own.Game.Time)-int64(holder.Game.Time) > protocol.TTL
			isCopy := own.Game.Sequence > holder.Game.Sequence && (outdated || age(holder.Renewed, a.now) > protocol.TTL)
			if mayHold && !isCopy {
				return &listingTakenError{holder.Ref}
			}
			a.takenOver = append(a.takenOver, *holder)
		}
		a.changes[r.Key] = putWithoutSlot(r, a.now, CauseTakenOver)
	}

	// Showing the same listing under another instance must not renew the hold.
	held := own.hold()
	if a.claim.Value.Last.Publisher == own.Publisher {
		held = held.newer(a.claim.Value.hold)
	}
	for _, r := range a.siblings {
		if r.Value.Game.HostKey == own.Game.HostKey {
			held = held.newer(r.Value.hold())
		}
	}
	own.Renewed = held.Renewed
	a.claim.Value.hold = held
	return nil
}

// listingTakenError is listing_taken, with the server that holds the key. Only admins are told which that is.
type listingTakenError struct{ holder Ref }

func (e *listingTakenError) Error() string { return e.Unwrap().Error() }

func (e *listingTakenError) Unwrap() error {
	return protocol.Refuse(protocol.CodeListingTaken,
		"another publisher's live server has this listing's host key: restart the game for a new one, or ask an admin")
}
