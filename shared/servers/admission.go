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

// guard is a publisher's lock, or a host key's claim. Each admission rewrites
// one of each, which puts the admissions that could clash in order. Guards
// don't expire: upkeep deletes one when it guards no slot.
type guard struct {
	// Last is the record last admitted. A read is no snapshot, and may show the
	// new guard before that record, so whoever relies on a guard checks Last too.
	Last Ref `json:"last"`
	// A claim keeps its publisher's hold, which would be lost if the last
	// record with the host key moved to another.
	hold
}

// hold is how lately a publisher showed a newer listing of a host key.
type hold struct {
	Sequence uint32 `json:"sequence,omitempty"`
	Renewed  int64  `json:"renewed,omitempty"`
}

func (s *Server) hold() hold { return hold{s.Game.Sequence, s.Renewed} }

// newer returns the hold of the newer listing, or for one listing, its first sighting.
func (h hold) newer(other hold) hold {
	if other.Sequence > h.Sequence || other.Sequence == h.Sequence && other.Renewed < h.Renewed {
		return other
	}
	return h
}

func lockKey(id protocol.PublisherID) store.Key { return store.Lock.Key(string(id)) }

func claimKey(host protocol.PublicKey) store.Key { return store.Claim.Key(hex.EncodeToString(host[:])) }

// admission is one attempt to give a record a slot and a host key.
type admission struct {
	now       time.Time
	quota     int
	old       Server
	own       record // with the publish applied
	publisher store.Record[registry.Publisher]

	lock, claim store.Record[guard]
	siblings    []record // the publisher's other records
	rivals      []record // the records of the claim's publisher, if that is another
	rival       registry.Publisher

	changes map[store.Key]store.Write // to other records
	ousted  []Server
}

// admit commits own with a slot and its host key, or says why it can't have them.
func (s *Servers) admit(ctx context.Context, p publish, own record, old Server, quota int) (Server, error) {
	a := &admission{quota: quota, old: old, own: own, publisher: p.Account.Publisher, changes: map[store.Key]store.Write{}}
	if err := s.survey(ctx, a); err != nil {
		return Server{}, err
	}
	a.now = s.now()
	if err := a.takeInstance(); err != nil {
		return Server{}, err
	}
	if err := a.takeSlot(); err != nil {
		return Server{}, cmp.Or(s.evict(ctx, a), err)
	}
	if err := a.takeHostKey(s.registry); err != nil {
		return Server{}, err
	}
	if err := a.makeRoom(); err != nil {
		return Server{}, err
	}
	if err := s.commit(ctx, a); err != nil {
		return Server{}, err
	}
	for _, loser := range a.ousted {
		s.noteTakeover(ctx, loser, a.own.Value.Ref)
	}
	return a.own.Value, nil
}

// survey reads the guards, and only then the records that they guard.
func (s *Servers) survey(ctx context.Context, a *admission) error {
	ref := a.own.Value.Ref
	items, err := s.store.Get(ctx, lockKey(ref.Publisher), claimKey(a.own.Value.Game.HostKey))
	if err != nil {
		return err
	}
	var badLock, badClaim error
	a.lock, badLock = store.Decode[guard](items[0])
	a.claim, badClaim = store.Decode[guard](items[1])
	if err := errors.Join(badLock, badClaim); err != nil {
		return err
	}
	if a.siblings, err = s.records(ctx, ref.Publisher); err != nil {
		return err
	}
	a.siblings = slices.DeleteFunc(a.siblings, func(r record) bool { return r.Key == a.own.Key })

	if holder := a.claim.Value.Last.Publisher; a.claim.Exists() && holder != ref.Publisher {
		if a.rivals, err = s.records(ctx, holder); err != nil {
			return err
		}
		rival, err := store.Load[registry.Publisher](ctx, s.store, registry.PublisherKey(holder))
		a.rival = rival.Value
		return err
	}
	return nil
}

func (a *admission) takeInstance() error {
	for _, r := range a.siblings {
		if r.Value.Slot == 0 || r.Value.Instance != a.own.Value.Instance {
			continue
		}
		if r.Value.Live(a.now) {
			return protocol.Refuse(protocol.CodeInstanceTaken, "key %s is already running this instance: stop it, wait %d s, or change server.instance",
				r.Value.Key.ID(), protocol.TTL)
		}
		a.changes[r.Key] = release(r, a.now, CauseExpired)
	}
	return nil
}

// takeSlot finds own a place within the quota. A live server keeps its place
// in the order, so when a quota falls those admitted first stay.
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
		switch _, released := a.changes[r.Key]; {
		case r.Value.Slot == 0 || r.Value.Slot > own.Slot || released:
		case r.Value.Live(a.now):
			free--
		default:
			expired = append(expired, r)
		}
	}
	if free < 1 {
		return protocol.Refuse(protocol.CodeQuotaExceeded, "the publisher's quota of %d live servers is full: stop one, or ask an admin for more", a.quota)
	}
	// A heartbeat in flight may yet revive an expired record, so those that
	// the quota has no room for must lose their slots.
	slices.SortFunc(expired, oldestFirst)
	for _, r := range expired[:max(0, len(expired)-(free-1))] {
		a.changes[r.Key] = release(r, a.now, CauseExpired)
	}
	return nil
}

func oldestFirst(a, b record) int { return cmp.Compare(a.Value.Arrival, b.Value.Arrival) }

// evict unlists a live server that a fallen quota has no room for.
func (s *Servers) evict(ctx context.Context, a *admission) error {
	if !a.old.Live(a.now) {
		return nil
	}
	old := record{Item: a.own.Item, Value: a.old}
	if err := store.Apply(ctx, s.store, release(old, a.now, CauseOverQuota), a.publisher.Check()); err != nil {
		return err
	}
	store.ListChanges.Bump(ctx, s.store, s.log)
	return nil
}

// takeHostKey takes the listing's host key from any other publisher that can't defend it.
func (a *admission) takeHostKey(reg *registry.Registry) error {
	own := &a.own.Value
	for _, r := range a.rivals {
		holder := &r.Value
		if holder.Slot == 0 || holder.Game.HostKey != own.Game.HostKey {
			continue
		}
		if holder.Live(a.now) {
			entitled := !a.rival.Flags[holder.ID].Hidden && reg.MayPublish(a.rival, holder.Key) == nil
			replaying := a.now.Unix()-holder.Renewed > protocol.TTL && own.Game.Sequence > holder.Game.Sequence
			if entitled && !replaying {
				return &takenError{holder.Ref}
			}
			a.ousted = append(a.ousted, *holder)
		}
		a.changes[r.Key] = release(r, a.now, CauseTakenOver)
	}

	// Showing the same listing under another instance must not renew the hold.
	held := own.hold()
	if a.claim.Value.Last.Publisher == own.Publisher {
		held = held.newer(a.claim.Value.hold)
	}
	for _, r := range a.siblings {
		if r.Value.Game.HostKey == own.Game.HostKey {
			held = held.newer(r.Value.hold())
		}
	}
	own.Renewed = held.Renewed
	a.claim.Value.hold = held
	return nil
}

// takenError is listing_taken, with the holder, whom only admins are told of.
type takenError struct{ holder Ref }

func (e *takenError) Error() string { return e.Unwrap().Error() }

func (e *takenError) Unwrap() error {
	return protocol.Refuse(protocol.CodeListingTaken, "another publisher's live server has this listing's host key: restart the game for a new one, or ask an admin")
}

// makeRoom drops the oldest idle records, if own is one more than the publisher may hold.
func (a *admission) makeRoom() error {
	if !a.old.IsCloseMarker() {
		return nil
	}
	held := slices.DeleteFunc(slices.Clone(a.siblings), func(r record) bool { return r.Value.IsCloseMarker() })
	excess := len(held) + 1 - (a.quota + SpareRecords)
	idle := slices.DeleteFunc(held, func(r record) bool { return r.Value.Live(a.now) || a.publisher.Value.Flags[r.Value.ID].Any() })
	if excess > len(idle) {
		return protocol.Refuse(protocol.CodeTooManyInstances, "the publisher has %d server records, and none can be dropped: use an instance name again", a.quota+SpareRecords)
	}
	slices.SortFunc(idle, oldestFirst)
	for _, r := range idle[:max(0, excess)] {
		a.changes[r.Key] = r.Delete()
		if a.now.Sub(time.Unix(0, int64(r.Value.Arrival))) < ghostRetention {
			a.changes[r.Key] = putCloseMarker(r, a.now)
		}
	}
	return nil
}

func (s *Servers) commit(ctx context.Context, a *admission) error {
	const fixedWrites = 6 // own, the lock, the claim, the publisher, and each guard's last record
	if len(a.changes) > store.MaxWrites-fixedWrites {
		// Each change is safe by itself. With them made, the next attempt fits.
		for batch := range slices.Chunk(slices.Collect(maps.Values(a.changes)), store.MaxWrites) {
			if err := store.Apply(ctx, s.store, batch...); err != nil {
				return err
			}
		}
		return store.ErrConflict
	}

	for _, g := range []*store.Record[guard]{&a.lock, &a.claim} {
		last := g.Value.Last
		if _, changed := a.changes[last.Key()]; g.Exists() && !changed && last != a.own.Value.Ref {
			a.changes[last.Key()] = asRead(last, a.siblings, a.rivals).Check()
		}
		g.Value.Last = a.own.Value.Ref
	}
	writes := []store.Write{renew(a.own), a.lock.Put(), a.claim.Put(), a.publisher.Check()}
	return store.Apply(ctx, s.store, slices.AppendSeq(writes, maps.Values(a.changes))...)
}

// asRead returns ref's item as it was seen among the records, or its absence.
func asRead(ref Ref, seen ...[]record) store.Item {
	for _, records := range seen {
		if i := slices.IndexFunc(records, func(r record) bool { return r.Value.Ref == ref }); i >= 0 {
			return records[i].Item
		}
	}
	return store.Item{Key: ref.Key()}
}
