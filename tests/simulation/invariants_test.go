package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// history is what the processes were told, and what the checks have seen.
type history struct {
	requests  []*request
	hostOf    map[servers.Ref]int
	nameOf    map[servers.Ref]string
	sequences map[int]uint32

	closed             map[servers.Ref]time.Time     // the arrival of the last close that was acknowledged
	suspendedOrRevoked map[protocol.PublisherID]bool // by our word; absent while that is in doubt
	hidden             map[servers.Ref]bool          // likewise
	revoked            map[protocol.PublisherID]bool
	decisions          map[string]*decision

	stale      bool // the store may have changed since it was read into the next four
	records    map[servers.Ref]servers.Server
	publishers map[protocol.PublisherID]registry.Publisher
	ruleExists bool
	recorded   recorded
	// When each server last had a record fit for the list, and a publisher that let it be listed.
	probed, allowed map[servers.Ref]time.Time
	forbidden       map[mark]time.Time
}

type decision struct {
	notices       int  // how many carry its name as their reason
	made, notMade bool // neither while it is in flight, or if it failed
}

// recorded counts, by a decision's name, the audit entries and notices in the store. Counts only grow.
type recorded struct {
	entries, notices map[string]int
	counted          map[store.Key]bool
	approvals        int
}

func newHistory() history {
	return history{
		hostOf:             map[servers.Ref]int{},
		nameOf:             map[servers.Ref]string{},
		sequences:          map[int]uint32{},
		closed:             map[servers.Ref]time.Time{},
		suspendedOrRevoked: map[protocol.PublisherID]bool{},
		hidden:             map[servers.Ref]bool{},
		revoked:            map[protocol.PublisherID]bool{},
		decisions:          map[string]*decision{},
		stale:              true,
		probed:             map[servers.Ref]time.Time{},
		allowed:            map[servers.Ref]time.Time{},
		recorded:           recorded{entries: map[string]int{}, notices: map[string]int{}, counted: map[store.Key]bool{}},
	}
}

// check runs after every step. Invariant 1 is checked by the handlers, as each answer comes.
func (sim *simulation) check() error {
	before := sim.records
	sim.recordListable() // as things stood up to this step
	if sim.stale {
		if err := sim.read(); err != nil {
			return err
		}
	}
	sim.recordListable()
	return errors.Join(sim.checkExclusion(before), sim.checkNothingIsUndone(), sim.checkDecisions())
}

func (sim *simulation) read() error {
	ctx, s := context.Background(), sim.home.Store
	records, err := store.LoadAll[servers.Server](ctx, s, store.Query{Kind: store.Server})
	sim.records = map[servers.Ref]servers.Server{}
	sim.publishers = map[protocol.PublisherID]registry.Publisher{}
	sim.stale = false
	for _, r := range records {
		publisher, id, _ := strings.Cut(r.Sort, "/")
		sim.records[servers.Ref{Publisher: protocol.PublisherID(publisher), ID: protocol.ServerID(id)}] = r.Value
	}
	publishers, publishersErr := sim.home.Registry.Publishers(ctx)
	for _, p := range publishers {
		sim.publishers[p.ID] = p
	}
	rules, rulesErr := store.Load[namerules.Stored](ctx, s, namerules.RulesKey)
	sim.ruleExists = len(rules.Value.Rules()) > 0
	return errors.Join(err, publishersErr, rulesErr,
		eachNew(sim, store.Audit, func(e audit.Entry) {
			sim.recorded.entries[e.Actor.Name]++
			if e.Actor.Via == audit.Job {
				sim.seen["timer: "+e.Action]++
			}
			if e.Action == "approve" {
				sim.recorded.approvals++
			}
		}),
		eachNew(sim, store.Outbox, func(n outbox.Notice) { sim.recorded.notices[n.Reason]++ }))
}

// eachNew calls use for each item of a kind that has appeared since the last call.
func eachNew[T any](sim *simulation, kind store.Kind, use func(T)) error {
	// Their keys begin with a time, which is at most an operation's length ago.
	items, err := sim.home.Store.Range(context.Background(), store.Query{
		Kind: kind, After: store.SortByTime(sim.clock.Now().Add(-3 * maxOperationTime)),
	})
	for _, it := range items {
		if !sim.recorded.counted[it.Key] {
			record, badItem := store.Decode[T](it)
			sim.recorded.counted[it.Key], err = true, cmp.Or(err, badItem)
			use(record.Value)
		}
	}
	return err
}

// standing works out, apart from the registry's own rule, whether a publisher is approved, and its quota.
func (sim *simulation) standing(p registry.Publisher) (approved bool, quota int) {
	approved, quota = true, startingQuota
	for _, word := range p.Words {
		suspended := word.Status == protocol.Suspended && sim.inForce(word.Until)
		approved = approved && !suspended && word.Status != protocol.Revoked
		quota = min(quota, cmp.Or(word.Quota, quota))
	}
	return approved, quota
}

func (sim *simulation) live(s servers.Server) bool {
	return s.Slot != 0 && sim.clock.Now().Unix()-s.Updated <= protocol.TTL
}

func (sim *simulation) checkExclusion(before map[servers.Ref]servers.Server) error {
	count, grew := map[protocol.PublisherID]int{}, map[protocol.PublisherID]bool{}
	instances, hosts := map[string]bool{}, map[protocol.PublicKey]protocol.PublisherID{}
	for ref, s := range sim.records {
		if !sim.live(s) {
			continue
		}
		count[ref.Publisher]++
		grew[ref.Publisher] = grew[ref.Publisher] || before[ref].Slot != s.Slot || before[ref].Started != s.Started
		instance := string(ref.Publisher) + "/" + string(s.Instance)
		if instances[instance] {
			return fmt.Errorf("invariant 2: two keys have the instance %s", instance)
		}
		if holder := hosts[s.Game.HostKey]; holder != "" && holder != ref.Publisher {
			return fmt.Errorf("invariant 2: %s and %s have one host key", holder, ref.Publisher)
		}
		instances[instance], hosts[s.Game.HostKey] = true, ref.Publisher
	}
	for id, n := range count {
		if _, quota := sim.standing(sim.publishers[id]); n > startingQuota || n > quota && grew[id] {
			return fmt.Errorf("invariant 2: %s has %d live servers at a quota of %d", id, n, quota)
		}
	}
	return nil
}

func (sim *simulation) checkNothingIsUndone() error {
	for ref, s := range sim.records {
		if s.Slot != 0 && time.Unix(0, int64(s.Arrival)).Before(sim.closed[ref]) {
			return fmt.Errorf("invariant 3: %v is open by a publish from before its close", ref)
		}
		status := s.Probe.Status
		if s.Slot != 0 && status != protocol.ProbePending &&
			(status == protocol.ProbeOK) != answersProbes(s.Target.Port()) {
			return fmt.Errorf("invariant 4: %v has the probe result %s, of another address than its own", ref, status)
		}
	}
	for id, p := range sim.publishers {
		ours := registry.WordOf(p.Words, sim.home.Key.ID()).Status
		suspendedOrRevoked, known := sim.suspendedOrRevoked[id]
		if known && suspendedOrRevoked != (ours == protocol.Suspended || ours == protocol.Revoked) ||
			sim.revoked[id] && ours != protocol.Revoked {
			return fmt.Errorf("invariant 3: our word on %s has gone back to %q", id, ours)
		}
		sim.revoked[id] = ours == protocol.Revoked
	}
	for ref, hidden := range sim.hidden {
		if sim.publishers[ref.Publisher].Flags[ref.ID].Hidden != hidden {
			return fmt.Errorf("invariant 3: the flag on %v was undone", ref)
		}
	}
	return nil
}

func (sim *simulation) recordListable() {
	sim.recordForbidden()
	for ref, s := range sim.records {
		if s.Slot != 0 && s.Probe.Status == protocol.ProbeOK {
			sim.probed[ref] = sim.clock.Now()
		}
		approved, _ := sim.standing(sim.publishers[ref.Publisher])
		if approved && !sim.hides(sim.publishers[ref.Publisher].Flags[ref.ID]) {
			sim.allowed[ref] = sim.clock.Now()
		}
	}
}

// visibleBefore returns the time before which every change must show in a list
// that is asked for now. A change needn't show until its operation has moved
// the stamp, or if that may have been lost, for a minute.
func (sim *simulation) visibleBefore() time.Time {
	visible := sim.clock.Now()
	for _, p := range sim.processes {
		if !p.began.IsZero() && p.began.Before(visible) {
			visible = p.began
		}
	}
	if sim.clock.Now().Sub(sim.lastFailedWrite) < time.Minute+maxOperationTime {
		visible = visible.Add(-time.Minute - maxOperationTime)
	}
	return visible
}

func (sim *simulation) checkEntry(entry protocol.Entry, asked, visible time.Time) error {
	switch ref := (servers.Ref{Publisher: entry.Publisher.ID, ID: entry.ID}); {
	case asked.Unix()-entry.Updated > protocol.TTL:
		return fmt.Errorf("invariant 4: %v is listed, and had expired", ref)
	case sim.probed[ref].Before(visible):
		return fmt.Errorf("invariant 4: %v is listed, and was closed or not probed", ref)
	case sim.allowed[ref].Before(visible):
		return fmt.Errorf("invariant 4: %v is listed, and was hidden or not approved", ref)
	}
	return sim.checkNotForbidden(entry, visible)
}

func (sim *simulation) checkDecisions() error {
	for name, d := range sim.decisions {
		entries, notices := sim.recorded.entries[name], sim.recorded.notices[name]
		if entries > 1 || d.made && entries != 1 || d.notMade && entries != 0 || notices != entries*d.notices {
			return fmt.Errorf("invariant 5: %s (%+v) has %d entries and %d notices", name, *d, entries, notices)
		}
	}
	const approvedByThePeer = 1
	if len(sim.publishers) != sim.recorded.approvals+approvedByThePeer {
		return fmt.Errorf("invariant 5: there are %d publishers, and %d approvals", len(sim.publishers),
			sim.recorded.approvals)
	}
	for _, p := range sim.publishers {
		reasons := []string{registry.WordOf(p.Words, sim.home.Key.ID()).Reason}
		for _, flags := range p.Flags {
			reasons = append(reasons, flags.Reason)
		}
		for _, name := range reasons {
			if name != "" && sim.recorded.entries[name] == 0 {
				return fmt.Errorf("invariant 5: %s holds without an entry", name)
			}
		}
	}
	return nil
}
