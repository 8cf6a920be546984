package servers

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Churn is how a live server's host key and address have changed lately. It holds no address.
type Churn struct {
	HostKeys      []uint32 `cbor:"1,keyasint,omitempty"` // how its last few host keys began
	KeyReturnedAt int64    `cbor:"2,keyasint,omitempty"` // when one of those came back, which a restart never causes
	Moves         int      `cbor:"3,keyasint,omitempty"` // changes of address with no restart, each soon after the last
	MovedAt       int64    `cbor:"4,keyasint,omitempty"`
}

const (
	churnSeconds     = 120 // how long a returned host key or a move counts
	manyMoves        = 3
	hostKeysRecalled = 3
)

func stillRecent(at int64, now time.Time) bool { return protocol.Within(at, now.Unix(), churnSeconds) }

// churnAfter returns the churn of next, which is old with a publish applied.
func churnAfter(old, next *Server, now time.Time) Churn {
	churn := old.Churn
	start := func(s *Server) uint32 { return binary.BigEndian.Uint32(s.Game.HostKey[:]) }
	switch {
	case !old.Live(now):
		return Churn{}
	case old.Game.HostKey != next.Game.HostKey:
		if slices.Contains(churn.HostKeys, start(next)) {
			churn.KeyReturnedAt = now.Unix()
		}
		churn.HostKeys = append([]uint32{start(old)}, churn.HostKeys[:min(len(churn.HostKeys), hostKeysRecalled-1)]...)
	case old.Target != next.Target:
		if !stillRecent(churn.MovedAt, now) {
			churn.Moves = 0
		}
		churn.Moves, churn.MovedAt = min(churn.Moves+1, manyMoves), now.Unix()
	}
	return churn
}
