package servers

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Ref names a server's record.
type Ref struct {
	Publisher protocol.PublisherID `json:"publisher"`
	ID        protocol.ServerID    `json:"id"`
}

// Key returns where the record is stored.
func (r Ref) Key() store.Key { return store.Server.Key(string(r.Publisher) + "/" + string(r.ID)) }

func refOf(key store.Key) Ref {
	publisher, id, _ := strings.Cut(key.Sort, "/")
	return Ref{protocol.PublisherID(publisher), protocol.ServerID(id)}
}

// Server is a server's record. It is stored as CBOR, because each heartbeat is
// billed by the kilobyte and JSON would need two. Times are Unix seconds.
type Server struct {
	Ref  `cbor:"-"`
	Game protocol.Listing `cbor:"-"` // Listing, parsed

	Key       protocol.PublicKey `cbor:"1,keyasint"`
	Instance  protocol.Instance  `cbor:"2,keyasint,omitempty"`
	Listing   []byte             `cbor:"3,keyasint,omitempty"` // none in a ghost
	Variant   string             `cbor:"4,keyasint,omitempty"`
	Build     string             `cbor:"5,keyasint,omitempty"`
	Region    string             `cbor:"6,keyasint,omitempty"`
	Dedicated bool               `cbor:"7,keyasint,omitempty"`
	Serial    int64              `cbor:"8,keyasint,omitempty"`

	Source   netip.Addr     `cbor:"9,keyasint"`            // where its publishes come from
	Target   netip.AddrPort `cbor:"10,keyasint"`           // where it is probed
	Declared bool           `cbor:"11,keyasint,omitempty"` // the operator chose to publish Target
	Probe    Probe          `cbor:"12,keyasint"`

	Updated int64          `cbor:"13,keyasint"`           // the last publish taken
	Renewed int64          `cbor:"14,keyasint"`           // the last newer listing, which renews the hold on the host key
	Arrival Arrival        `cbor:"15,keyasint"`           // of the request that last changed it
	Nonce   protocol.Nonce `cbor:"16,keyasint"`           // of the same
	Paced   Arrival        `cbor:"17,keyasint,omitempty"` // when its budget of publishes is whole again

	// Slot is its place in the order of admission, or 0 if it holds none. An
	// expired record keeps its slot until an admission needs it.
	Slot    int64          `cbor:"18,keyasint,omitempty"`
	Quota   int            `cbor:"19,keyasint,omitempty"` // the quota that it was last found to fit
	Started int64          `cbor:"20,keyasint,omitempty"` // when it last came to life
	Ended   int64          `cbor:"21,keyasint,omitempty"` // when it was closed or put out, if it was
	EndedBy protocol.Cause `cbor:"22,keyasint,omitempty"`
}

type plainServer Server

// MarshalBinary implements encoding.BinaryMarshaler.
func (s *Server) MarshalBinary() ([]byte, error) { return cbor.Marshal((*plainServer)(s)) }

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *Server) UnmarshalBinary(data []byte) (err error) {
	if err = cbor.Unmarshal(data, (*plainServer)(s)); err == nil && !s.IsCloseMarker() {
		s.Game, err = protocol.ParseListing(s.Listing)
	}
	return err
}

// ghost reports whether the record only marks a close, or is absent.
func (s *Server) IsCloseMarker() bool { return len(s.Listing) == 0 }

// Live reports whether the server holds a slot and has published within the TTL.
func (s *Server) Live(now time.Time) bool { return s.Slot != 0 && now.Before(s.Expiry()) }

func (s *Server) Expiry() time.Time { return time.Unix(s.Updated+protocol.TTL+1, 0) }

// How long records are kept.
const (
	ghostRetention   = time.Minute // longer than any request is in flight
	ClosedRetention  = time.Hour
	SilentRetention  = 24 * time.Hour
	AddressRetention = 7 * 24 * time.Hour // of a flagged record, which is itself kept
)

// deadline returns when upkeep deletes the record, unless it is flagged.
func (s *Server) deadline() time.Time {
	if s.IsCloseMarker() {
		return time.Unix(0, int64(s.Arrival)).Add(ghostRetention)
	}
	silent := time.Unix(s.Updated, 0).Add(SilentRetention)
	if closed := time.Unix(s.Ended, 0).Add(ClosedRetention); s.EndedBy == CauseClosed && closed.Before(silent) {
		return closed
	}
	return silent
}

type record = store.Record[Server]

// decode reads a record. One that can't be read counts as a ghost: it costs
// its own entry, until its server's next publish replaces it.
func (s *Servers) decode(it store.Item) record {
	r, err := store.Decode[Server](it)
	if err != nil {
		s.log.Warn("a server's record can't be read", "error", err)
	}
	r.Value.Ref = refOf(it.Key)
	return r
}

// records returns a publisher's records, or with "", everyone's.
func (s *Servers) records(ctx context.Context, publisher protocol.PublisherID) ([]record, error) {
	q := store.Query{Kind: store.Server}
	if publisher != "" {
		q.Prefix = string(publisher) + "/"
	}
	items, err := s.store.Range(ctx, q)
	records := make([]record, len(items))
	for i, it := range items {
		records[i] = s.decode(it)
	}
	return records, err
}

// rewrite returns the write that stores r, until its backstop or any later expiry that it had.
func rewrite(r record) store.Write {
	if r.Exists() && r.Expires == 0 && r.Value.Slot == 0 && !r.Value.Source.IsValid() {
		return r.Put() // kept for good by upkeep, with no address left
	}
	return r.PutUntil(max(r.Expires, r.Value.deadline().Add(store.Backstop).Unix()))
}

// release returns the write that takes r's slot away. cause is recorded if r was live.
func release(r record, now time.Time, cause protocol.Cause) store.Write {
	if r.Value.Live(now) {
		r.Value.Ended, r.Value.EndedBy = now.Unix(), cause
	}
	r.Value.Slot = 0
	return rewrite(r)
}

// putCloseMarker returns the write that leaves only a ghost of r, which turns away
// requests that arrived before r's last one. Upkeep deletes it: left to expire,
// it would be read and billed with every list until DynamoDB removed it.
func putCloseMarker(r record, now time.Time) store.Write {
	r.Value = Server{Arrival: r.Value.Arrival, Nonce: r.Value.Nonce}
	return r.PutUntil(now.Add(store.Backstop).Unix())
}

// ReadPublishers adds to known the servers' publishers that it lacks. One that
// is missing or unreadable is added empty, which lists nothing.
func (s *Servers) ReadPublishers(ctx context.Context, servers []Server, known map[protocol.PublisherID]*registry.Publisher) error {
	var keys []store.Key
	for i := range servers {
		if id := servers[i].Publisher; known[id] == nil {
			known[id], keys = &registry.Publisher{ID: id}, append(keys, registry.PublisherKey(id))
		}
	}
	if len(keys) == 0 {
		return nil
	}
	items, err := s.store.Get(ctx, keys...)
	for _, it := range items {
		if record, err := store.Decode[registry.Publisher](it); err != nil {
			s.log.Warn("a publisher's record can't be read, so its servers are not listed", "error", err)
		} else if record.Exists() {
			known[protocol.PublisherID(it.Sort)] = &record.Value
		}
	}
	return err
}

// Get returns the records of the given servers, in order. An absent one is a ghost.
func (s *Servers) Get(ctx context.Context, refs ...Ref) ([]Server, error) {
	keys := make([]store.Key, len(refs))
	for i, ref := range refs {
		keys[i] = ref.Key()
	}
	items, err := s.store.Get(ctx, keys...)
	found := make([]Server, len(items))
	for i, it := range items {
		found[i] = s.decode(it).Value
	}
	return found, err
}

// All returns a publisher's servers, live or not, or with "", everyone's.
func (s *Servers) All(ctx context.Context, publisher protocol.PublisherID) (all []Server, err error) {
	records, err := s.records(ctx, publisher)
	for _, r := range records {
		if !r.Value.IsCloseMarker() {
			all = append(all, r.Value)
		}
	}
	return all, err
}
