package servers

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Purge deletes the records, addresses and past names whose time is up, and the guards
// that no record needs. An item that changes meanwhile is left for the next run.
func (s *Servers) Purge(ctx context.Context) error {
	return errors.Join(s.purgeRecords(ctx), s.purgeGuards(ctx), s.purgeNames(ctx))
}

func (s *Servers) purgeRecords(ctx context.Context) error {
	records, err := s.records(ctx, "")
	if err != nil {
		return err
	}
	errs := []error{s.noteInheritedHides(ctx, records)}
	now := s.now()
	var overdue []record
	var overdueServers []Server
	for _, r := range records {
		if r.Format <= store.Format && !now.Before(r.Value.deleteAt()) {
			overdue, overdueServers = append(overdue, r), append(overdueServers, r.Value)
		}
	}
	publishers := Publishers{}
	if err := s.ReadPublishers(ctx, overdueServers, publishers); err != nil {
		return err
	}
	for _, r := range overdue {
		flagged := publishers[r.Value.Publisher].Flags[r.Value.ID].Decided()
		if !flagged {
			s.rememberName(ctx, &r.Value)
		}
		errs = append(errs, store.ApplyUnlessChanged(ctx, s.store, purgeWrites(r, flagged, now)...))
	}
	return errors.Join(errs...)
}

// noteInheritedHides has the registry keep what only the records know: which servers a hide has followed.
func (s *Servers) noteInheritedHides(ctx context.Context, records []record) error {
	var heirs []Server
	for _, r := range records {
		if r.Value.Inherits != "" {
			heirs = append(heirs, r.Value)
		}
	}
	publishers := Publishers{}
	if err := s.ReadPublishers(ctx, heirs, publishers); err != nil {
		return err
	}
	var errs []error
	for _, heir := range heirs {
		p := publishers[heir.Publisher]
		if hide := hideOf(heir.Subject(), p, s.now()); hide != nil && hide.Server != heir.ID && p.Flags[heir.ID].Inherits == "" {
			errs = append(errs, s.registry.InheritHide(ctx, heir.Publisher, heir.ID, hide.Server))
		}
	}
	return errors.Join(errs...)
}

// purgeWrites returns what to do with an overdue record. A hidden or trusted one is kept, without its addresses.
func purgeWrites(r record, flagged bool, now time.Time) []store.Write {
	// Early by more than the time between runs, since 7 days is a promise.
	dropAddressesAt := time.Unix(r.Value.Updated, 0).Add(AddressRetention - time.Hour)
	switch {
	case !flagged || r.Value.IsCloseMarker():
		return []store.Write{r.Delete()}
	case !r.Value.Source.IsValid():
		return nil
	case !now.Before(dropAddressesAt):
		r.Value.Source, r.Value.Target, r.Value.Slot = netip.Addr{}, netip.AddrPort{}, 0
		return []store.Write{r.Put()}
	case r.Expires <= dropAddressesAt.Unix():
		return []store.Write{r.PutUntil(dropAddressesAt.Add(store.ExpiryMargin).Unix())}
	}
	return nil
}

func (s *Servers) purgeGuards(ctx context.Context) error {
	// Guards first, as in an admission: one that is rewritten after this read can't be deleted.
	var guards []store.Record[guard]
	for _, kind := range []store.Kind{store.PublisherLock, store.HostKeyLock} {
		found, err := store.LoadAll[guard](ctx, s.store, store.Query{Kind: kind})
		if err != nil {
			return err
		}
		guards = append(guards, found...)
	}
	records, err := s.records(ctx, "")
	if err != nil {
		return err
	}
	needed, seen := map[store.Key]bool{}, map[Ref]store.Version{}
	for _, r := range records {
		seen[r.Value.Ref] = r.Version
		if r.Value.Slot != 0 {
			needed[lockKey(r.Value.Publisher)], needed[claimKey(r.Value.Game.HostKey)] = true, true
		}
	}
	var errs []error
	for _, g := range guards {
		if !needed[g.Key] {
			lastAsRead := store.Item{Key: g.Value.Last.Key(), Version: seen[g.Value.Last]}
			errs = append(errs, store.ApplyUnlessChanged(ctx, s.store, g.Delete(), lastAsRead.Check()))
		}
	}
	return errors.Join(errs...)
}
