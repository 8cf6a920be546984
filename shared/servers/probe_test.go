package servers

import (
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestAPublishDecidesWhetherToProbeAgain(t *testing.T) {
	const ok, failed, pending = protocol.ProbeOK, protocol.ProbeFailed, protocol.ProbePending
	for name, c := range map[string]struct {
		status    protocol.ProbeStatus
		resultAgo int64
		change    publishChange

		want       protocol.ProbeStatus
		due, stale bool // stale: a round in flight is now ignored
	}{
		"a heartbeat":     {status: ok, resultAgo: 299, want: ok},
		"five minutes on": {status: ok, resultAgo: 300, want: ok, due: true},
		"just failed":     {status: failed, resultAgo: 59, want: failed},
		"failed, 60 s on": {status: failed, resultAgo: 60, want: failed, due: true},
		"a new address":   {status: ok, change: publishChange{moved: true}, want: pending, due: true, stale: true},
		"a quick restart": {status: ok, change: publishChange{restarted: true}, want: ok, stale: true},
		"a return long after a pass": {
			status: ok, resultAgo: 301, change: publishChange{returned: true}, want: pending, due: true, stale: true,
		},
		"failed, restarted": {status: failed, change: publishChange{restarted: true}, want: pending, due: true, stale: true},
		"trusted":           {status: failed, change: publishChange{trusted: true}, want: protocol.ProbeSkipped, stale: true},
		"no longer trusted": {status: protocol.ProbeSkipped, want: pending, due: true, stale: true},
	} {
		t.Run(name, func(t *testing.T) {
			before := Probe{Status: c.status, Generation: 7, At: secondsAgo(c.resultAgo)}
			after := before.afterPublish(now, c.change)
			if after.Status != c.want || after.Due(now) != c.due || (after.Generation != before.Generation) != c.stale {
				t.Errorf("got %+v, due %t; want %s, due %t, stale %t", after, after.Due(now), c.want, c.due, c.stale)
			}
		})
	}
}
