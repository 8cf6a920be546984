package upkeep

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// How long a probe must have stood, before its operator is told of it.
	downFor = 10 * time.Minute
	backFor = 5 * time.Minute
	// quietFor is the least time between two outages that are told of one server.
	quietFor = 24 * time.Hour
	// maxAlerts bounds a publisher's outages that are told within quietFor, and its notices in one run.
	maxAlerts = 8
)

// told is what a publisher's owner was last told of each server.
type told map[protocol.ServerID]outage

type outage struct {
	Told int64 `json:"told"`
	Over bool  `json:"over,omitempty"` // they have been told that too
}

// alert tells the operators who asked for it of servers that stay unreachable, and of their return.
func alert(ctx context.Context, m *master.Master) error {
	if !m.Settings.Discord.Enabled() {
		return nil
	}
	live, err := m.Servers.Live(ctx)
	if err != nil {
		return err
	}
	known, err := m.Store.Range(ctx, store.Query{Kind: store.Alert})
	if err != nil {
		return err
	}
	concerned := map[protocol.PublisherID]bool{}
	for i := range live {
		if live[i].Probe.Status == protocol.ProbeFailed {
			concerned[live[i].Publisher] = true
		}
	}
	for _, it := range known {
		concerned[protocol.PublisherID(it.Sort)] = true
	}
	var errs []error
	for publisher := range concerned {
		errs = append(errs, alertOwner(ctx, m, publisher))
	}
	return errors.Join(errs...)
}

// alertOwner commits a publisher's notices with the record of them, so that of
// two runs at once, one finds nothing left to tell.
func alertOwner(ctx context.Context, m *master.Master, publisher protocol.PublisherID) error {
	wanted, err := m.Registry.WantsAlerts(ctx, publisher)
	if err != nil {
		return err
	}
	return store.Update(ctx, m.Store, store.Alert.Key(string(publisher)), func(r store.Record[told]) ([]store.Write, error) {
		var next told
		var notices []outbox.Notice
		if wanted {
			reports, err := m.Status.Reports(ctx, publisher)
			if err != nil {
				return nil, err
			}
			next, notices = r.Value.after(reports, m.Now())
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
			writes = append(writes, outbox.Queue(m.Now(), notice))
		}
		return writes, nil
	})
}

// after returns the notices that the reports call for, and what will then have been told.
func (t told) after(reports []status.Report, now time.Time) (next told, notices []outbox.Notice) {
	next, lately := told{}, 0
	for id, o := range t {
		recent := now.Sub(time.Unix(o.Told, 0)) < quietFor
		if recent {
			lately++
		}
		if recent || !o.Over && slices.ContainsFunc(reports, func(r status.Report) bool { return r.Server.ID == id }) {
			next[id] = o
		}
	}
	for _, r := range reports {
		notice := outbox.Notice{Publisher: r.Server.Publisher, Server: r.Server.ID, Reason: r.Explanation.Message}
		stood := now.Sub(time.Unix(r.Server.Probe.Since, 0))
		switch o, known := next[r.Server.ID]; {
		case len(notices) == maxAlerts:
		case !known && unreachable(r) && stood >= downFor && lately < maxAlerts:
			notice.Event, notice.Reason = outbox.Unreachable, notice.Reason+": "+r.Explanation.Cure
			next[r.Server.ID], notices, lately = outage{Told: now.Unix()}, append(notices, notice), lately+1
		case known && !o.Over && r.Listed && r.Reachable() && stood >= backFor:
			notice.Event = outbox.Reachable
			next[r.Server.ID], notices = outage{Told: o.Told, Over: true}, append(notices, notice)
		}
	}
	return next, notices
}

// unreachable reports whether a failed probe is the server's trouble, and not the master's.
func unreachable(r status.Report) bool {
	return slices.Contains([]protocol.Cause{
		status.CauseNoAnswer, status.CauseOtherPort, status.CauseOtherAddress, status.CauseOtherKey, status.CauseIPv6,
	}, r.Explanation.Cause)
}
