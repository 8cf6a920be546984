package upkeep

import (
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// silences holds what to tell the owner of each server that has vanished.
type silences map[servers.Ref]string

// withoutTurnedAway leaves out the servers that may be silent only because the master refuses their publisher, or did
// until just now. Such a refusal leaves no trace, and a refused game takes minutes to try again.
func (a alerter) withoutTurnedAway(ctx context.Context, all []servers.Server) ([]servers.Server, error) {
	now := a.now()
	isSilent := func(s servers.Server) bool { return !s.Live(now) && s.Ended == 0 }
	publishers := servers.Publishers{}
	silent := slices.DeleteFunc(slices.Clone(all), func(s servers.Server) bool { return !isSilent(s) })
	err := a.servers.ReadPublishers(ctx, silent, publishers)
	return slices.DeleteFunc(all, func(s servers.Server) bool {
		if err != nil || !isSilent(s) {
			return false
		}
		p := publishers[s.Publisher]
		justChanged := p.Updated > s.Updated && now.Sub(time.Unix(p.Updated, 0)) < minDowntime
		return justChanged || a.registry.MayPublish(*p, s.Key) != nil
	}), err
}

// vanished returns the dedicated servers that have been silent for minDowntime without closing,
// unless the master looks to be why. all is every server that has a record.
func vanished(all []servers.Server, check health.WriteCheck, now time.Time) silences {
	since := now.Add(-minDowntime).Unix()
	if check.Passed == 0 || check.Failing(now) || check.Last.To > since {
		return nil // the master has not been taking publishes all that time
	}
	// The master can't see itself from outside. Only a publish that crossed the internet shows that it can be reached.
	whoseFault := "No other server has kept reaching the master over the internet, so the master itself may be out of reach."
	if slices.ContainsFunc(all, func(s servers.Server) bool { return isSteady(&s, now) && protocol.Global(s.Source) }) {
		whoseFault = "Other servers still reach the master."
	}
	found := silences{}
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
			found[s.Ref] = "it did not close, and its last publish came at " + protocol.FormatTime(s.Updated) + ". " + whoseFault
		}
	}
	return found
}

// isSteady reports whether a server has been publishing throughout the last minDowntime.
func isSteady(s *servers.Server, now time.Time) bool {
	return s.Live(now) && s.Started <= now.Add(-minDowntime).Unix()
}

// othersLostTouch reports whether at least half of the other publishers' servers went silent along with this one, or
// have only just come back. The master may then be running, but out of reach, which its write check can't tell.
func othersLostTouch(silent *servers.Server, all []servers.Server, now time.Time) bool {
	var lost, steady int
	for i := range all {
		switch other := &all[i]; {
		case other.Publisher == silent.Publisher:
		case isSteady(other, now):
			steady++
		case other.Live(now), other.Ended == 0 && protocol.Within(other.Updated, silent.Updated, protocol.TTL):
			lost++
		}
	}
	return lost > 0 && lost >= steady
}
