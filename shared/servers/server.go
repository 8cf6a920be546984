package servers

import (
	"net/netip"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// Ref names a server's record.
type Ref struct {
	Publisher protocol.PublisherID `json:"publisher"`
	ID        protocol.ServerID    `json:"id"`
}

// Key returns where the record is stored. In a Server, the field Key hides this method.
func (r Ref) Key() store.Key { return store.Server.Key(string(r.Publisher) + "/" + string(r.ID)) }

// Server is a server's record. It is stored as CBOR, because each heartbeat is
// billed by the kilobyte and JSON would need two. Times are Unix seconds.
type Server struct {
	Ref  `cbor:"-"`
	Game protocol.Listing `cbor:"-"` // Listing, parsed

	Key       protocol.PublicKey `cbor:"1,keyasint"` // the publisher's key that signs its publishes
	Instance  protocol.Instance  `cbor:"2,keyasint,omitempty"`
	Listing   []byte             `cbor:"3,keyasint,omitempty"` // none in a close marker
	Variant   string             `cbor:"4,keyasint,omitempty"`
	Build     string             `cbor:"5,keyasint,omitempty"`
	Region    string             `cbor:"6,keyasint,omitempty"`
	Dedicated bool               `cbor:"7,keyasint,omitempty"`
	Serial    int64              `cbor:"8,keyasint,omitempty"` // as sent; it is Arrival that orders publishes

	Source   netip.Addr     `cbor:"9,keyasint"`            // where its publishes come from
	Target   netip.AddrPort `cbor:"10,keyasint"`           // where it is probed
	Declared bool           `cbor:"11,keyasint,omitempty"` // the operator chose to publish Target
	Probe    Probe          `cbor:"12,keyasint"`

	Updated      int64          `cbor:"13,keyasint"`           // when its last publish was taken
	Renewed      int64          `cbor:"14,keyasint"`           // when it last showed a newer listing: see hold
	Arrival      Arrival        `cbor:"15,keyasint"`           // of the request that last changed it
	Nonce        protocol.Nonce `cbor:"16,keyasint"`           // of the same request
	BudgetFullAt Arrival        `cbor:"17,keyasint,omitempty"` // see spendServerBudget

	// Slot is its place in its publisher's quota, numbered in order of admission, or 0
	// if it has none. An expired record keeps its slot until an admission needs it.
	Slot    int64          `cbor:"18,keyasint,omitempty"`
	Quota   int            `cbor:"19,keyasint,omitempty"` // the quota under which it was last admitted
	Started int64          `cbor:"20,keyasint,omitempty"` // when it last became live
	Ended   int64          `cbor:"21,keyasint,omitempty"` // when it was closed or lost its slot, if it did
	EndedBy protocol.Cause `cbor:"22,keyasint,omitempty"`

	// Inherits is the hidden server whose game this one has shown. That hide covers it, whatever it shows later.
	Inherits protocol.ServerID `cbor:"30,keyasint,omitempty"`
	// BreaksRules is the revision of the name rules in which its texts were found to break one, or 0.
	// It decides nothing: it tells a heartbeat which rules it needs for its answer. See checkRules.
	BreaksRules namerules.Revision `cbor:"31,keyasint,omitempty"`
	// SharesHostKey is set if a record with an earlier slot had its host key when either was admitted.
	// It decides nothing: it tells a heartbeat to look for that record. See isSecondEntry.
	SharesHostKey bool `cbor:"32,keyasint,omitempty"`

	Churn   Churn `cbor:"40,keyasint,omitzero"`
	PastCut int64 `cbor:"41,keyasint,omitempty"` // since when a full list leaves it out, as upkeep last saw it
}

// Why a server stopped being live.
const (
	CauseExpired   protocol.Cause = "expired"
	CauseClosed    protocol.Cause = "closed"
	CauseTakenOver protocol.Cause = "taken_over"
	CauseOverQuota protocol.Cause = "over_quota"
)

// serverFields is Server without its methods, which the CBOR library would call for ever.
type serverFields Server

// MarshalBinary implements encoding.BinaryMarshaler.
func (s *Server) MarshalBinary() ([]byte, error) { return cbor.Marshal((*serverFields)(s)) }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *Server) UnmarshalBinary(data []byte) error {
	err := cbor.Unmarshal(data, (*serverFields)(s))
	if err == nil && !s.IsCloseMarker() {
		s.Game, err = protocol.ParseListing(s.Listing)
	}
	return err
}

// IsCloseMarker reports whether the record has no game in it. Such a record only
// remembers when a close arrived. An absent or unreadable record counts as one too.
func (s *Server) IsCloseMarker() bool { return len(s.Listing) == 0 }

// Live reports whether the server holds a slot and has published within the TTL.
func (s *Server) Live(now time.Time) bool { return s.Slot != 0 && age(s.Updated, now) <= protocol.TTL }

// age returns the seconds between a stored time and now. A time in the future was stored before
// the clock was set back. Counting it as equally old keeps every wait short, however large the step.
func age(stored int64, now time.Time) int64 { return max(now.Unix()-stored, stored-now.Unix()) }

// Expiry returns when the server stops being live, unless it publishes again.
func (s *Server) Expiry() time.Time { return time.Unix(s.Updated+protocol.TTL+1, 0) }

// How long records are kept.
const (
	closeMarkerRetention = time.Minute // longer than any request is in flight
	ClosedRetention      = time.Hour
	SilentRetention      = 24 * time.Hour
	AddressRetention     = 7 * 24 * time.Hour // in a hidden or trusted server's record, which is itself kept
)

// deleteAt returns when upkeep deletes the record, unless it is hidden or trusted.
func (s *Server) deleteAt() time.Time {
	if s.IsCloseMarker() {
		return time.Unix(0, int64(s.Arrival)).Add(closeMarkerRetention)
	}
	silent := time.Unix(s.Updated, 0).Add(SilentRetention)
	if closed := time.Unix(s.Ended, 0).Add(ClosedRetention); s.EndedBy == CauseClosed && closed.Before(silent) {
		return closed
	}
	return silent
}

type record = store.Record[Server]

// putPublished returns the write that stores a record which has just published.
func putPublished(r record) store.Write {
	return r.PutUntil(r.Value.deleteAt().Add(store.ExpiryMargin).Unix())
}

// putChanged returns the write that stores any other change to r. It never shortens the item's life.
func putChanged(r record) store.Write {
	if r.Exists() && r.Expires == 0 && r.Value.Slot == 0 && !r.Value.Source.IsValid() {
		return r.Put() // upkeep has removed its addresses, and keeps it for good
	}
	return r.PutUntil(max(r.Expires, r.Value.deleteAt().Add(store.ExpiryMargin).Unix()))
}

// putWithoutSlot returns the write that takes r's slot away. cause is recorded if r was live.
func putWithoutSlot(r record, now time.Time, cause protocol.Cause) store.Write {
	if r.Value.Live(now) {
		r.Value.Ended, r.Value.EndedBy = now.Unix(), cause
	}
	r.Value.Slot = 0
	return putChanged(r)
}

// putCloseMarker returns the write that replaces r with a close marker, which makes the
// master ignore requests that arrived before r's last one. Upkeep deletes the marker:
// left to expire, it would be read and billed with every list until DynamoDB removed it.
func putCloseMarker(r record, now time.Time) store.Write {
	r.Value = Server{Arrival: r.Value.Arrival, Nonce: r.Value.Nonce}
	return r.PutUntil(now.Add(store.ExpiryMargin).Unix())
}
