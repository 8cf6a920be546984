package mastertest

import (
	"time"

	"github.com/opence-serverless/master/shared/ops/clock"
)

// RunFor moves the clock as for a master that keeps running, and so goes on trusting it.
func (m *Master) RunFor(d time.Duration) {
	m.T.Helper()
	look := clock.Watch{Store: m.Memory, Now: m.Now, Log: m.Log}.Guard()
	m.Check(look(m.T.Context()))
	for ; d > 0; d -= clock.MaxStep {
		m.Clock.Advance(min(d, clock.MaxStep))
		m.Check(look(m.T.Context()))
	}
}
