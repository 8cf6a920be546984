package upkeep

import (
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// vanished returns the dedicated servers that have been silent for minDowntime without closing,
// where the master can't be why. all is every server that has a record.
func vanished(all []servers.Server, check health.WriteCheck, now time.Time) map[servers.Ref]bool {
	since := now.Add(-minDowntime).Unix()
	if check.Passed == 0 || check.Failing(now) || check.Last.To > since {
		return nil // the master has not been taking publishes all that time
	}
	found := map[servers.Ref]bool{}
	for i := range all {
		s := &all[i]
		dedicated := s.Dedicated || s.Game.Flags.Has(protocol.FlagDedicated)
		if !dedicated || s.Ended != 0 || s.Updated > since || now.Sub(time.Unix(s.Updated, 0)) >= servers.SilentRetention {
			continue
		}
		// With a new key, the same server has a new id.
		replaced := slices.ContainsFunc(all, func(other servers.Server) bool {
			return other.Publisher == s.Publisher && other.Instance == s.Instance && other.Updated > s.Updated
		})
		if !replaced && !othersLostTouch(s, all, now) {
			found[s.Ref] = true
		}
	}
	return found
}

// othersLostTouch reports whether at least half of the other publishers' servers went silent along with this one, or
// have only just come back. The master may then be running, but out of reach, which its write check can't tell.
func othersLostTouch(silent *servers.Server, all []servers.Server, now time.Time) bool {
	var lost, steady int
	for i := range all {
		switch other := &all[i]; {
		case other.Publisher == silent.Publisher:
		case other.Live(now) && other.Started <= now.Add(-minDowntime).Unix():
			steady++
		case other.Live(now), other.Ended == 0 && protocol.Within(other.Updated, silent.Updated, protocol.TTL):
			lost++
		}
	}
	return lost > 0 && lost >= steady
}
