package probing

import (
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// LeaseDuration is how long a remote prober has its jobs to itself.
	LeaseDuration = 30 * time.Second
	// RetryDelay is how much longer a worker waits before it gets those jobs
	// again, so that one which never reports can't keep them from the rest.
	RetryDelay = 10 * time.Second

	leasePrefix = "lease/"
)

// lease is the jobs that one request of a remote prober was given. It is
// written once: a job leaves it by its verdict, which raises the generation,
// or by its worker's miss in the tally. It holds no address.
type lease struct {
	Worker protocol.Worker `json:"worker"`
	Token  string          `json:"token"`
	Began  int64           `json:"began"`
	Jobs   []leasedJob     `json:"jobs"`
}

type leasedJob struct {
	servers.Round
	Signer protocol.PublicKey `json:"signer"`
	Probe  []byte             `json:"probe"`
}

func (j Job) round() servers.Round { return servers.Round{Ref: j.Ref, Generation: j.Generation} }

func leaseKey(slot string) store.Key { return store.Lease.Key(leasePrefix + slot) }

func (l lease) expires() time.Time { return time.Unix(l.Began, 0).Add(LeaseDuration) }

// vacates returns when the lease's slot comes free.
func (l lease) vacates() time.Time { return l.expires().Add(RetryDelay) }

// Leases hands due probes to remote probers, and takes their results.
type Leases struct {
	probes *Probes
	master protocol.KeyID
	rota   *Scheduler

	mu sync.Mutex // held while a lease is made
	// While leases go out full, the next is made from the rota and the board as
	// they are in memory. Reading both for each would square a backlog's cost.
	busyUntil time.Time
	board     *leaseTable // nil if it must be read again
}

// NewLeases returns the leases of the master with the given key id.
func (s *Probes) NewLeases(master protocol.KeyID) *Leases {
	return &Leases{probes: s, master: master, rota: s.NewScheduler()}
}
