package servers

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
)

// ErrOutage means that servers have expired because the master could not take their publishes,
// and have not had time to come back. A list without them would tell players that their games are over.
var ErrOutage error = protocol.Refuse(protocol.CodeInternal,
	"the master has been unable to store game servers' updates, so its list is incomplete: ask again shortly")

const (
	// republishSeconds is how long it takes for every running server to publish again.
	republishSeconds = protocol.PublishInterval + 5
	// livePerMissing is how many publishing servers make a list worth serving, for each one that is missing.
	livePerMissing = 10
)

// LiveForList is Live, but returns ErrOutage if an outage has left the result too incomplete to show as the list.
// It also returns about how many bytes it read, which include the records that are not live.
func (s *Servers) LiveForList(ctx context.Context) (live []Server, bytes int, err error) {
	seen := publishTimes{resumed: math.MaxInt64}
	bytes, err = s.each(ctx, func(server *Server, now time.Time) {
		seen.add(server, now)
		if server.Live(now) {
			live = append(live, *server)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	now := s.now()
	seen.now = now.Unix()
	if !seen.emptiedBy(health.Gap{}) { // not even by the longest gap, so there is no need to read the real one
		return live, bytes, nil
	}
	check, err := health.ReadWriteCheck(ctx, s.store)
	if err != nil {
		return nil, 0, err
	}
	if seen.emptied(check, now) {
		return nil, bytes, ErrOutage
	}
	return live, bytes, nil
}

// publishTimes holds what the servers' records say about whether publishes are being taken. Times are Unix seconds.
type publishTimes struct {
	now        int64
	publishing int     // servers whose last publish is recent
	resumed    int64   // since when one of those has been live
	silent     []int64 // the last publish of each server that expired without closing
}

func (t *publishTimes) add(server *Server, now time.Time) {
	switch {
	case server.Slot == 0:
	case !server.Live(now):
		t.silent = append(t.silent, server.Updated)
	case age(server.Updated, now) <= republishSeconds:
		t.publishing++
		t.resumed = min(t.resumed, server.Started)
	}
}

// emptied reports whether many servers are missing because of an outage: one that still lasts, or the last one.
func (t *publishTimes) emptied(check health.WriteCheck, now time.Time) bool {
	// A server may expire before the next check is overdue. Its silence is its own only if a check passed meanwhile.
	unchecked := check.Due != 0 && slices.ContainsFunc(t.silent, func(updated int64) bool {
		return updated <= t.now && check.Passed < updated+protocol.PublishInterval
	})
	if (check.Failing(now) || unchecked) && t.emptiedBy(health.Gap{From: check.Passed}) {
		return true
	}
	return check.Last.To != 0 && check.Last.To <= t.now && t.emptiedBy(check.Last)
}

// emptiedBy reports whether many servers expired in a gap between write checks, and may yet come back.
func (t *publishTimes) emptiedBy(gap health.Gap) bool {
	resumed := t.resumed
	if gap.To != 0 {
		resumed = min(resumed, gap.To)
	}
	missing := 0
	for _, updated := range t.silent {
		expired := updated + protocol.TTL
		inGap := expired >= gap.From && expired <= t.now && (gap.To == 0 || updated+protocol.PublishInterval <= gap.To)
		if inGap && t.now-republishSeconds < max(resumed, expired) {
			missing++
		}
	}
	return missing > 0 && missing*livePerMissing >= t.publishing
}
