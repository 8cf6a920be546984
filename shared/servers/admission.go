package servers

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// SpareRecords is how many records a publisher may hold beyond its quota.
const SpareRecords = 16

// guard is an item that makes admissions happen one after another. There is one for
// each publisher (its lock) and one for each host key (its claim). An admission
// rewrites one of each, so two that could clash can't both commit on what they read.
// Guards don't expire: upkeep deletes one when no record with a slot needs it.
type guard struct {
	// Last is the record last admitted. Reads are no snapshot, and may show the new
	// guard but not yet that record, so a commit that relies on a guard checks Last too,
	// unless it was read with the nonce of that very admission.
	Last      Ref    `json:"last"`
	LastNonce string `json:"last_nonce,omitempty"`
	// Only a claim has a hold. It would otherwise be lost when the last record with this host key moves to another.
	hold
}

func lockKey(id protocol.PublisherID) store.Key { return store.PublisherLock.Key(string(id)) }

func claimKey(host protocol.PublicKey) store.Key {
	return store.HostKeyLock.Key(hex.EncodeToString(host[:]))
}

// admission is one attempt to give a record a slot, its instance name and its host key.
type admission struct {
	now       time.Time
	quota     int
	old       Server // the server's record as it was read
	own       record // the same, with the publish applied
	publisher store.Record[registry.Publisher]

	lock, claim  store.Record[guard]
	siblings     []record           // the publisher's other records
	rival        registry.Publisher // the publisher that holds the claim, if it is another
	rivalRecords []record

	changes   map[store.Key]store.Write // to other records
	takenOver []Server                  // the rival's live servers that lose the host key
	dropped   []record                  // to make room for this one
}

// admit commits the admission and returns the stored record, or says why the server can't be admitted.
func (s *Servers) admit(ctx context.Context, q *queue, wanted admission) (Server, error) {
	done, err := s.waitInLine(ctx, wanted.own.Value.Publisher, q.deadline)
	if err != nil {
		return Server{}, err
	}
	defer done()
	for {
		a, began := new(wanted), time.Now()
		if err := s.readGuardsAndRecords(ctx, a); err != nil {
			return Server{}, err
		}
		readTime := time.Since(began)
		if err := s.decide(ctx, a); err != nil {
			return Server{}, err
		}
		first, err := s.awaitTurn(ctx, q, a.lock.Item, readTime)
		if err != nil {
			return Server{}, err
		}
		if first {
			return s.complete(ctx, a)
		}
	}
}

// decide works out the admission's changes, or returns the refusal.
func (s *Servers) decide(ctx context.Context, a *admission) error {
	a.now, a.changes = s.now(), map[store.Key]store.Write{}
	a.own.Value.Inherits = inheritedHide(&a.old, &a.own.Value, a.siblings, &a.publisher.Value, a.now)
	if err := a.takeInstance(); err != nil {
		return err
	}
	if err := a.takeSlot(); err != nil {
		return cmp.Or(s.unlistOverQuota(ctx, a), err) // a conflict comes first, so that the caller retries
	}
	if err := a.takeHostKey(s.registry); err != nil {
		return err
	}
	a.markSharedHostKey()
	return a.dropOldRecords()
}

// complete commits the admission, and then notes what it took from other servers.
func (s *Servers) complete(ctx context.Context, a *admission) (Server, error) {
	if err := s.commit(ctx, a); err != nil {
		return Server{}, err
	}
	if len(a.takenOver) > 0 {
		store.ListChanges.Bump(ctx, s.store, s.log)
	}
	for _, loser := range a.takenOver {
		s.recordTakeover(ctx, loser, a.own.Value.Ref)
	}
	for _, r := range a.dropped {
		s.rememberName(ctx, &r.Value)
	}
	return a.own.Value, nil
}

// readGuardsAndRecords reads the guards first. If an admission that clashes with this one
// commits after that, it changes one of them, so this one gets a conflict.
func (s *Servers) readGuardsAndRecords(ctx context.Context, a *admission) error {
	ref := a.own.Value.Ref
	items, err := s.store.Get(ctx, lockKey(ref.Publisher), claimKey(a.own.Value.Game.HostKey))
	if err != nil {
		return err
	}
	var lockErr, claimErr error
	a.lock, lockErr = store.Read[guard](ctx, items[0])
	a.claim, claimErr = store.Read[guard](ctx, items[1])
	if err := errors.Join(lockErr, claimErr); err != nil {
		return err
	}
	a.siblings, err = s.records(ctx, ref.Publisher)
	if err != nil {
		return err
	}
	a.siblings = slices.DeleteFunc(a.siblings, func(r record) bool { return r.Key == a.own.Key })

	holder := a.claim.Value.Last.Publisher
	if !a.claim.Exists() || holder == ref.Publisher {
		return nil
	}
	a.rivalRecords, err = s.records(ctx, holder)
	if err != nil {
		return err
	}
	// A damaged publisher's servers are not listed, so they hold no host key either.
	rival, err := store.LoadOrAbsent[registry.Publisher](ctx, s.store, registry.PublisherKey(holder))
	a.rival = rival.Value
	return err
}

// takeInstance refuses an instance name that is live under another of the publisher's keys.
func (a *admission) takeInstance() error {
	for _, r := range a.siblings {
		if r.Value.Slot == 0 || r.Value.Instance != a.own.Value.Instance {
			continue
		}
		if r.Value.Live(a.now) {
			return protocol.Refuse(protocol.CodeInstanceTaken,
				"key %s is already running this instance: stop it, wait %d s, or change server.instance",
				r.Value.Key.ID(), protocol.TTL)
		}
		a.changes[r.Key] = putWithoutSlot(r, a.now, CauseExpired)
	}
	return nil
}

// takeSlot finds the server a place within the quota. A live server keeps its
// slot's number, so when a quota falls, those admitted first stay.
func (a *admission) takeSlot() error {
	own := &a.own.Value
	if !a.old.Live(a.now) {
		for _, r := range a.siblings {
			own.Slot = max(own.Slot, r.Value.Slot)
		}
		own.Slot++
	}
	own.Quota = a.quota

	free := a.quota
	var expired []record
	for _, r := range a.siblings {
		_, released := a.changes[r.Key]
		switch {
		case r.Value.Slot == 0 || r.Value.Slot > own.Slot || released:
		case r.Value.Live(a.now):
			free--
		default:
			expired = append(expired, r)
		}
	}
	if free < 1 {
		return protocol.Refuse(protocol.CodeQuotaExceeded,
			"the publisher's quota of %d live servers is full: stop one, or ask an admin for more", a.quota)
	}
	// A heartbeat in flight may yet make an expired record live again, so those
	// that the quota has no room for must lose their slots.
	slices.SortFunc(expired, oldestFirst)
	for _, r := range expired[:max(0, len(expired)-(free-1))] {
		a.changes[r.Key] = putWithoutSlot(r, a.now, CauseExpired)
	}
	return nil
}

func oldestFirst(a, b record) int { return cmp.Compare(a.Value.Arrival, b.Value.Arrival) }

// unlistOverQuota unlists the server if it was live, since a lowered quota has no room for it.
func (s *Servers) unlistOverQuota(ctx context.Context, a *admission) error {
	if !a.old.Live(a.now) {
		return nil
	}
	old := record{Item: a.own.Item, Value: a.old}
	if err := store.Apply(ctx, s.store, putWithoutSlot(old, a.now, CauseOverQuota), a.publisher.Check()); err != nil {
		return err
	}
	store.ListChanges.Bump(ctx, s.store, s.log)
	return nil
}

// dropOldRecords drops the oldest records that are not live, if a new one would be more than the publisher may hold.
func (a *admission) dropOldRecords() error {
	if !a.old.IsCloseMarker() {
		return nil
	}
	limit := a.quota + SpareRecords
	kept := slices.DeleteFunc(slices.Clone(a.siblings), func(r record) bool { return r.Value.IsCloseMarker() })
	excess := len(kept) + 1 - limit
	droppable := slices.DeleteFunc(kept, func(r record) bool {
		return r.Value.Live(a.now) || a.publisher.Value.Flags[r.Value.ID].Decided()
	})
	if excess > len(droppable) {
		return protocol.Refuse(protocol.CodeTooManyInstances,
			"the publisher has used %d instance names, and none can be forgotten yet: "+
				"set server.instance to one that you used before", limit)
	}
	slices.SortFunc(droppable, oldestFirst)
	a.dropped = droppable[:max(0, excess)]
	for _, r := range a.dropped {
		a.changes[r.Key] = r.Delete()
		if a.now.Sub(time.Unix(0, int64(r.Value.Arrival))) < closeMarkerRetention {
			a.changes[r.Key] = putCloseMarker(r, a.now) // an older publish of it may still be on its way
		}
	}
	return nil
}

func (s *Servers) commit(ctx context.Context, a *admission) error {
	const fixedWrites = 6 // own, the lock, the claim, the publisher, and each guard's last record
	if len(a.changes) > store.MaxWrites-fixedWrites {
		// Too many for one commit. Each change is safe by itself, so make them now, and have the caller try again.
		for batch := range slices.Chunk(slices.Collect(maps.Values(a.changes)), store.MaxWrites) {
			if err := store.Apply(ctx, s.store, batch...); err != nil {
				return err
			}
		}
		return store.ErrConflict
	}

	for _, g := range []*store.Record[guard]{&a.lock, &a.claim} {
		last := g.Value.Last
		_, changed := a.changes[last.Key()]
		read := a.recordAsRead(last)
		seen := read.Exists() && read.Value.Slot != 0 && read.Value.Nonce.String() == g.Value.LastNonce
		if g.Exists() && !changed && !seen && last != a.own.Value.Ref {
			a.changes[last.Key()] = read.Check()
		}
		g.Value.Last, g.Value.LastNonce = a.own.Value.Ref, a.own.Value.Nonce.String()
	}
	writes := []store.Write{putPublished(a.own), a.lock.Put(), a.claim.Put(), a.publisher.Check()}
	return store.Apply(ctx, s.store, slices.AppendSeq(writes, maps.Values(a.changes))...)
}

// recordAsRead returns ref's record as this admission read it, or as absent if it read none.
func (a *admission) recordAsRead(ref Ref) record {
	for _, r := range slices.Concat(a.siblings, a.rivalRecords) {
		if r.Value.Ref == ref {
			return r
		}
	}
	return store.Absent[Server](ref.Key())
}
