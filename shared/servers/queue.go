package servers

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Of the admissions that read one version of a publisher's lock, only one can commit, and DynamoDB bills the
// others' transactions too. So each first takes a number from a counter, which costs one unit. The first goes
// ahead, and each other waits for those before it. This only saves money: the lock decides.
const (
	minTurn, maxTurn = time.Millisecond, 75 * time.Millisecond
	// maxQueueTime leaves an admission time to commit before store.Retry gives up.
	maxQueueTime = 7 * time.Second
	ticketLife   = 20 * time.Second
)

// queue is one request's wait for its publisher's lock.
type queue struct {
	deadline time.Time
	waited   bool
	behind   store.Version // the lock's, when it last waited
}

// errQueueFull has the game publish again soon.
var errQueueFull = protocol.TooFast("servers of this publisher starting at once", 5)

// awaitTurn reports whether an admission may commit now. Otherwise it has waited, and the admission must read again.
// readTime is how long its reads took, from which the length of a turn is judged.
func (s *Servers) awaitTurn(ctx context.Context, q *queue, lock store.Item, readTime time.Duration) (bool, error) {
	if q.waited && q.behind == lock.Version {
		return true, nil // whoever was first has failed
	}
	if q.waited && time.Now().After(q.deadline) {
		return false, errQueueFull
	}
	key := store.Key{Kind: store.Rate, Shard: lock.Sort, Sort: "admissions/" + string(lock.Version)}
	number, err := s.store.Add(ctx, key, 1, s.now().Add(ticketLife).Unix())
	if err != nil {
		s.log.Warn("a starting server got no place in the queue, so it is admitted without waiting", "error", err)
	}
	if number <= 1 {
		return true, nil
	}
	wait := time.Duration(number-1) * min(max(5*readTime, minTurn), maxTurn)
	q.waited, q.behind = true, lock.Version
	if !sleep.For(ctx, min(wait, time.Until(q.deadline))) {
		return false, ctx.Err()
	}
	return false, nil
}
