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
	"github.com/opence-serverless/master/shared/store"
)

// history is what the actors were told, and what the checks have seen.
type history struct {
	requests  []*request
	hostOf    map[servers.Ref]int
	sequences map[int]uint32

	closed    map[servers.Ref]time.Time     // the arrival of the last close that was acknowledged
	barred    map[protocol.PublisherID]bool // by our word; absent while that is in doubt
	hidden    map[servers.Ref]bool          // likewise
	revoked   map[protocol.PublisherID]bool
	decisions map[string]*decision

	stale      bool // the store may have changed since it was read into the next three
	records    map[servers.Ref]servers.Server
	publishers map[protocol.PublisherID]registry.Publisher
	ledger     ledger
	// When each server last had a record fit for the list, and a publisher that let it be listed.
	probed, allowed map[servers.Ref]time.Time
}

type decision struct {
	notices      int  // that carry its name as their reason
	made, unmade bool // neither while it is in flight, or if it failed
}

// ledger counts, by a decision's name, what the store has shown of it. Both are only added to.
type ledger struct {
	entries, notices map[string]int
	counted          map[store.Key]bool
	approvals        int
}

func newHistory() history {
	return history{
		hostOf: map[servers.Ref]int{}, sequences: map[int]uint32{}, closed: map[servers.Ref]time.Time{},
		barred: map[protocol.PublisherID]bool{}, hidden: map[servers.Ref]bool{}, revoked: map[protocol.PublisherID]bool{},
		decisions: map[string]*decision{}, stale: true, probed: map[servers.Ref]time.Time{}, allowed: map[servers.Ref]time.Time{},
		ledger: ledger{entries: map[string]int{}, notices: map[string]int{}, counted: map[store.Key]bool{}},
	}
}

// check runs after every step. Invariant 1 is checked by the handlers, as each answer comes.
func (w *world) check() error {
	before := w.records
	w.noteListable() // as things stood up to this step
	if w.stale {
		if err := w.read(); err != nil {
			return err
		}
	}
	w.noteListable()
	return errors.Join(w.checkExclusion(before), w.checkNothingIsUndone(), w.checkDecisions())
}

func (w *world) read() error {
	ctx, s := context.Background(), w.home.Store
	records, err := store.LoadAll[servers.Server](ctx, s, store.Query{Kind: store.Server})
	w.records, w.publishers, w.stale = map[servers.Ref]servers.Server{}, map[protocol.PublisherID]registry.Publisher{}, false
	for _, r := range records {
		publisher, id, _ := strings.Cut(r.Sort, "/")
		w.records[servers.Ref{Publisher: protocol.PublisherID(publisher), ID: protocol.ServerID(id)}] = r.Value
	}
	publishers, publishersErr := w.home.Registry.Publishers(ctx)
	for _, p := range publishers {
		w.publishers[p.ID] = p
	}
	return errors.Join(err, publishersErr,
		eachNew(w, store.Audit, func(e audit.Entry) {
			if w.ledger.entries[e.Actor.Name]++; e.Action == "approve" {
				w.ledger.approvals++
			}
		}),
		eachNew(w, store.Outbox, func(n outbox.Notice) { w.ledger.notices[n.Reason]++ }))
}

// eachNew visits the items of a kind that have appeared since the last call.
func eachNew[T any](w *world, kind store.Kind, visit func(T)) error {
	// Their keys begin with a time, which is at most an operation's length ago.
	items, err := w.home.Store.Range(context.Background(), store.Query{Kind: kind, After: store.SortByTime(w.clock.Now().Add(-3 * inFlight))})
	for _, it := range items {
		if !w.ledger.counted[it.Key] {
			record, badItem := store.Decode[T](it)
			w.ledger.counted[it.Key], err = true, cmp.Or(err, badItem)
			visit(record.Value)
		}
	}
	return err
}

// standing works out, apart from the registry's own rule, whether a publisher is approved, and its quota.
func standing(p registry.Publisher) (approved bool, quota int) {
	approved, quota = true, startingQuota
	for _, word := range p.Words {
		approved = approved && word.Status != protocol.Suspended && word.Status != protocol.Revoked
		quota = min(quota, cmp.Or(word.Quota, quota))
	}
	return approved, quota
}

func (w *world) live(s servers.Server) bool {
	return s.Slot != 0 && w.clock.Now().Unix()-s.Updated <= protocol.TTL
}

func (w *world) checkExclusion(before map[servers.Ref]servers.Server) error {
	count, grew := map[protocol.PublisherID]int{}, map[protocol.PublisherID]bool{}
	instances, hosts := map[string]bool{}, map[protocol.PublicKey]protocol.PublisherID{}
	for ref, s := range w.records {
		if !w.live(s) {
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
		if _, quota := standing(w.publishers[id]); n > startingQuota || n > quota && grew[id] {
			return fmt.Errorf("invariant 2: %s has %d live servers at a quota of %d", id, n, quota)
		}
	}
	return nil
}

func (w *world) checkNothingIsUndone() error {
	for ref, s := range w.records {
		if s.Slot != 0 && time.Unix(0, int64(s.Arrival)).Before(w.closed[ref]) {
			return fmt.Errorf("invariant 3: %v is open by a publish from before its close", ref)
		}
		if status := s.Probe.Status; s.Slot != 0 && status != protocol.ProbePending && (status == protocol.ProbeOK) != answers(s.Target.Port()) {
			return fmt.Errorf("invariant 4: %v has the verdict %s, of another address than its own", ref, status)
		}
	}
	for id, p := range w.publishers {
		ours := registry.WordOf(p.Words, w.home.Key.ID()).Status
		if barred, known := w.barred[id]; known && barred != (ours == protocol.Suspended || ours == protocol.Revoked) || w.revoked[id] && ours != protocol.Revoked {
			return fmt.Errorf("invariant 3: our word on %s has gone back to %q", id, ours)
		}
		w.revoked[id] = ours == protocol.Revoked
	}
	for ref, hidden := range w.hidden {
		if w.publishers[ref.Publisher].Flags[ref.ID].Hidden != hidden {
			return fmt.Errorf("invariant 3: the flag on %v was undone", ref)
		}
	}
	return nil
}

func (w *world) noteListable() {
	for ref, s := range w.records {
		if s.Slot != 0 && s.Probe.Status == protocol.ProbeOK {
			w.probed[ref] = w.clock.Now()
		}
		if approved, _ := standing(w.publishers[ref.Publisher]); approved && !w.publishers[ref.Publisher].Flags[ref.ID].Hidden {
			w.allowed[ref] = w.clock.Now()
		}
	}
}

// settledBy returns the time before which every change must show in a list
// that is asked for now. A change needn't show until its operation has moved
// the stamp, or if that may have been lost, for a minute.
func (w *world) settledBy() time.Time {
	settled := w.clock.Now()
	for _, a := range w.actors {
		if !a.began.IsZero() && a.began.Before(settled) {
			settled = a.began
		}
	}
	if w.clock.Now().Sub(w.lastDoubt) < time.Minute+inFlight {
		settled = settled.Add(-time.Minute - inFlight)
	}
	return settled
}

func (w *world) checkEntry(entry protocol.Entry, asked, settled time.Time) error {
	switch ref := (servers.Ref{Publisher: entry.Publisher.ID, ID: entry.ID}); {
	case asked.Unix()-entry.Updated > protocol.TTL:
		return fmt.Errorf("invariant 4: %v is listed, and had expired", ref)
	case w.probed[ref].Before(settled):
		return fmt.Errorf("invariant 4: %v is listed, and was closed or not probed", ref)
	case w.allowed[ref].Before(settled):
		return fmt.Errorf("invariant 4: %v is listed, and was hidden or not approved", ref)
	}
	return nil
}

func (w *world) checkDecisions() error {
	for name, d := range w.decisions {
		entries, notices := w.ledger.entries[name], w.ledger.notices[name]
		if entries > 1 || d.made && entries != 1 || d.unmade && entries != 0 || notices != entries*d.notices {
			return fmt.Errorf("invariant 5: %s (%+v) has %d entries and %d notices", name, *d, entries, notices)
		}
	}
	const approvedByThePeer = 1
	if len(w.publishers) != w.ledger.approvals+approvedByThePeer {
		return fmt.Errorf("invariant 5: there are %d publishers, and %d approvals", len(w.publishers), w.ledger.approvals)
	}
	for _, p := range w.publishers {
		reasons := []string{registry.WordOf(p.Words, w.home.Key.ID()).Reason}
		for _, flags := range p.Flags {
			reasons = append(reasons, flags.Reason)
		}
		for _, name := range reasons {
			if name != "" && w.ledger.entries[name] == 0 {
				return fmt.Errorf("invariant 5: %s holds without an entry", name)
			}
		}
	}
	return nil
}
