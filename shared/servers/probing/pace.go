package probing

import (
	"context"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/ops/sleep"
)

const (
	// timePerReadUnit gives a prober 10 read units a second.
	timePerReadUnit = 100 * time.Millisecond
	// paceBurst is how much of that time it may use at once.
	paceBurst   = 30 * time.Second
	maxPaceWait = 5 * time.Second
)

// pace slows a process's rereading of the servers, where their table has provisioned capacity. While
// many servers start, each would cause a reread, and together those would throttle the heartbeats.
type pace struct {
	mu sync.Mutex
	// fullAt is when the reads so far will have been earned.
	fullAt time.Time
}

func (p *pace) spend(now time.Time, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	owed := max(0, p.fullAt.Sub(now)) + time.Duration(ratelimit.ReadUnits(bytes))*timePerReadUnit
	p.fullAt = now.Add(min(owed, paceBurst+maxPaceWait))
}

// wait returns once the process may read the servers again.
func (p *pace) wait(ctx context.Context, now time.Time) error {
	p.mu.Lock()
	wait := min(p.fullAt.Sub(now.Add(paceBurst)), maxPaceWait)
	p.mu.Unlock()
	if wait <= 0 {
		return nil
	}
	if !sleep.For(ctx, wait) {
		return ctx.Err()
	}
	return nil
}
