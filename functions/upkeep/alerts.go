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
	"github.com/opence-serverless/master/shared/protocol"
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
)

// outages is the stored record of the last outage that a publisher's owner was alerted to, for each server.
type outages map[protocol.ServerID]outage

type outage struct {
	AlertedAt int64 `json:"told"`
	Over      bool  `json:"over,omitempty"` // the owner has been told that the server is back
}

// alerter queues notices of servers that stay unreachable, and of their return, for the owners who asked for them.
type alerter struct {
	settings     *config.Settings
	store        store.Store
	applications *applications.Applications
	servers      *servers.Servers
	status       *status.Reporter
	now          func() time.Time
}

// queueAll looks at each publisher that has a failed probe, or an outage on record.
func (a alerter) queueAll(ctx context.Context) error {
	if !a.settings.Discord.Enabled() {
		return nil
	}
	live, err := a.servers.Live(ctx)
	if err != nil {
		return err
	}
	recorded, err := a.store.Range(ctx, store.Query{Kind: store.Alert})
	if err != nil {
		return err
	}
	publishers := map[protocol.PublisherID]bool{}
	for i := range live {
		if live[i].Probe.Status == protocol.ProbeFailed {
			publishers[live[i].Publisher] = true
		}
	}
	for _, it := range recorded {
		publishers[protocol.PublisherID(it.Sort)] = true
	}
	var errs []error
	for publisher := range publishers {
		errs = append(errs, a.queueFor(ctx, publisher))
	}
	return errors.Join(errs...)
}

// queueFor commits a publisher's notices together with its outages, so that two runs at once can't both queue them.
func (a alerter) queueFor(ctx context.Context, publisher protocol.PublisherID) error {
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
			next, notices = r.Value.update(reports, a.now())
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
func (old outages) update(reports []status.Report, now time.Time) (next outages, notices []outbox.Notice) {
	next = outages{}
	recentAlerts := 0
	for id, o := range old {
		recent := now.Sub(time.Unix(o.AlertedAt, 0)) < alertInterval
		if recent {
			recentAlerts++
		}
		if recent || !o.Over && slices.ContainsFunc(reports, func(r status.Report) bool { return r.Server.ID == id }) {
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
		switch {
		case !alerted && unreachable(r) && failingFor >= minDowntime && recentAlerts < maxAlerts:
			notice.Event = outbox.Unreachable
			notice.Reason += ": " + r.Explanation.Cure
			next[r.Server.ID] = outage{AlertedAt: now.Unix()}
			recentAlerts++
		case alerted && !o.Over && r.Listed && r.Reachable() && unchangedFor >= minUptime:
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
