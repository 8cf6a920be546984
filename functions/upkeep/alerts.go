package upkeep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// How long a server must have been unreachable, or reachable again, before its operator is told.
	minDowntime = 10 * time.Minute
	minUptime   = 5 * time.Minute
	// alertInterval is the least time between two outage alerts for one server.
	alertInterval = 24 * time.Hour
	// maxAlerts bounds a publisher's outage alerts within alertInterval, and its notices in one run.
	maxAlerts = 8
	// returnWindow is how long after a server vanished its return is still told.
	returnWindow = 7 * 24 * time.Hour
)

// outages is the stored record of the last outage that a publisher's owner was alerted to, for each server.
type outages map[protocol.ServerID]outage

type outage struct {
	AlertedAt int64 `json:"told"`
	Over      bool  `json:"over,omitempty"`     // the owner has been told that the server is back
	Vanished  bool  `json:"vanished,omitempty"` // it was silent, not unreachable
}

// alerter queues notices of servers that vanish or stay unreachable, and of their return, for owners who asked for them.
type alerter struct {
	settings     *config.Settings
	store        store.Store
	applications *applications.Applications
	registry     *registry.Registry
	servers      *servers.Servers
	status       *status.Reporter
	now          func() time.Time
}

// queueAll looks at each publisher that has a failed probe, a vanished server, or an outage on record.
func (a alerter) queueAll(ctx context.Context) error {
	if !a.settings.Discord.Enabled() {
		return nil
	}
	check, err := health.ReadWriteCheck(ctx, a.store)
	if err != nil {
		return err
	}
	all, err := a.servers.All(ctx, "")
	if err != nil {
		return err
	}
	recorded, err := a.store.Range(ctx, store.Query{Kind: store.Alert})
	if err != nil {
		return err
	}
	all, err = a.withoutTurnedAway(ctx, all)
	if err != nil {
		return err
	}
	publishers := map[protocol.PublisherID]bool{}
	gone := vanished(all, check, a.now())
	for i := range all {
		if s := &all[i]; gone[s.Ref] != "" || s.Live(a.now()) && s.Probe.Status == protocol.ProbeFailed {
			publishers[s.Publisher] = true
		}
	}
	for _, it := range recorded {
		publishers[protocol.PublisherID(it.Sort)] = true
	}
	var errs []error
	for publisher := range publishers {
		errs = append(errs, a.queueFor(ctx, publisher, gone))
	}
	return errors.Join(errs...)
}

// queueFor commits a publisher's notices together with its outages, so that two runs at once can't both queue them.
func (a alerter) queueFor(ctx context.Context, publisher protocol.PublisherID, gone silences) error {
	wanted, err := a.applications.WantsAlerts(ctx, publisher)
	if err != nil {
		return err
	}
	key := store.Alert.Key(string(publisher))
	return store.Update(ctx, a.store, key, func(r store.Record[outages]) ([]store.Write, error) {
		var next outages
		var notices []outbox.Notice
		if wanted {
			reports, err := a.status.Reports(ctx, publisher)
			if err != nil {
				return nil, err
			}
			next, notices = r.Value.update(reports, gone, a.now())
		}
		switch {
		case maps.Equal(next, r.Value):
			return nil, nil
		case len(next) == 0:
			return []store.Write{r.Delete()}, nil
		}
		r.Value = next
		writes := []store.Write{r.Put()}
		for _, notice := range notices {
			writes = append(writes, outbox.Queue(a.now(), notice))
		}
		return writes, nil
	})
}

// update returns the record as it should now be, and the notices that the servers' reports call for.
func (old outages) update(reports []status.Report, gone silences, now time.Time,
) (next outages, notices []outbox.Notice) {
	next = outages{}
	recentAlerts := 0
	for id, o := range old {
		recent := now.Sub(time.Unix(o.AlertedAt, 0)) < alertInterval
		if recent {
			recentAlerts++
		}
		known := slices.ContainsFunc(reports, func(r status.Report) bool { return r.Server.ID == id })
		inReturnWindow := o.Vanished && now.Sub(time.Unix(o.AlertedAt, 0)) < returnWindow
		if recent || !o.Over && (known || inReturnWindow) {
			next[id] = o
		}
	}
	for _, r := range reports {
		if len(notices) == maxAlerts {
			break
		}
		notice := outbox.Notice{Publisher: r.Server.Publisher, Server: r.Server.ID, Reason: r.Explanation.Message}
		unchangedFor := now.Sub(time.Unix(r.Server.Probe.Since, 0))
		failingFor := now.Sub(time.Unix(cmp.Or(r.Server.Probe.FailingSince, r.Server.Probe.Since), 0))
		o, alerted := next[r.Server.ID]
		stillVanished := o.Vanished && !o.Over
		switch {
		// A server whose publishes are refused, or that is not to be shown, is not reported as vanished.
		case !alerted && gone[r.Server.Ref] != "" && !r.Live && r.Refusal == nil && r.Shown() && recentAlerts < maxAlerts:
			notice.Event, notice.Reason = outbox.Vanished, gone[r.Server.Ref]
			next[r.Server.ID] = outage{AlertedAt: now.Unix(), Vanished: true}
			recentAlerts++
		case stillVanished && r.Listed && now.Sub(time.Unix(r.Server.Started, 0)) >= minUptime:
			notice.Event = outbox.Returned
			next[r.Server.ID] = outage{AlertedAt: o.AlertedAt, Over: true}
		case (!alerted || stillVanished) && unreachable(r) && failingFor >= minDowntime && recentAlerts < maxAlerts:
			notice.Event = outbox.Unreachable
			notice.Reason += ": " + r.Explanation.Cure
			next[r.Server.ID] = outage{AlertedAt: now.Unix()}
			recentAlerts++
		case alerted && !o.Over && !stillVanished && r.Listed && r.Reachable() && unchangedFor >= minUptime:
			notice.Event = outbox.Reachable
			next[r.Server.ID] = outage{AlertedAt: o.AlertedAt, Over: true}
		default:
			continue
		}
		notices = append(notices, notice)
	}
	return next, notices
}

// unreachable reports whether a probe failed because of the server, and not because of the master.
func unreachable(r status.Report) bool {
	return slices.Contains([]protocol.Cause{
		servers.CauseNoAnswer, servers.CauseOtherPort, servers.CauseOtherAddress, servers.CauseOtherKey, servers.CauseIPv6,
		servers.CauseDeclaredAddress,
	}, r.Explanation.Cause)
}
