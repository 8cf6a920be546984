package history

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Importer returns the function that joins an exported item, of the kind store.History or store.HistoryChoice,
// to the one that is here. It leaves out the publishers whose history was erased since the export.
func (h *History) Importer(since store.Removals) func(context.Context, store.Item) (changed bool, err error) {
	erased := func(id protocol.PublisherID) bool { return since.Has(choiceKey(id), "") }
	return func(ctx context.Context, it store.Item) (bool, error) {
		prefix, rest, _ := strings.Cut(it.Sort, "/")
		publisher, _, _ := strings.Cut(rest, "/")
		prefix += "/"
		switch {
		case it.Kind == store.HistoryChoice:
			return h.importChoice(ctx, it)
		case it.Expired(h.now()) || erased(protocol.PublisherID(publisher)):
			return false, nil
		case it.Key == cursorKey:
			return join(ctx, h, it, (*cursor).advance)
		case prefix == totalsPrefix || prefix == serverPrefix:
			return join(ctx, h, it, (*series).join)
		case prefix == gamesPrefix:
			return join(ctx, h, it, func(ours *gameList, theirs gameList) bool { return ours.add(theirs) })
		case prefix == directoryPrefix:
			return join(ctx, h, it, func(ours *directory, theirs directory) bool {
				return ours.join(slices.DeleteFunc(theirs, func(e entry) bool { return erased(e.Server.Publisher) }))
			})
		}
		return false, errUnknownItem
	}
}

var errUnknownItem = errors.New("this version does not know such an item")

// CheckImported refuses an exported item of the kind store.History that Importer would refuse. It decodes nothing.
func CheckImported(it store.Item) error {
	prefix, _, _ := strings.Cut(it.Sort, "/")
	known := []string{totalsPrefix, serverPrefix, gamesPrefix, directoryPrefix}
	if it.Key == cursorKey || slices.Contains(known, prefix+"/") {
		return nil
	}
	return errUnknownItem
}

// CheckReadable returns the *store.Damage of an item of the kinds store.History and store.HistorySample, if it has any.
func CheckReadable(it store.Item) error {
	prefix, _, _ := strings.Cut(it.Sort, "/")
	prefix += "/"
	switch {
	case it.Kind == store.HistorySample:
		return readAs[sample](it)
	case it.Key == cursorKey:
		return readAs[cursor](it)
	case prefix == totalsPrefix || prefix == serverPrefix:
		return readAs[series](it)
	case prefix == gamesPrefix:
		return readAs[gameList](it)
	case prefix == directoryPrefix:
		return readAs[directory](it)
	}
	return &store.Damage{Key: it.Key, Version: it.Version, Cause: errUnknownItem}
}

func readAs[T any](it store.Item) error {
	_, err := store.Decode[packed[T]](it)
	return err
}

func join[T any](ctx context.Context, h *History, filed store.Item, merge func(ours *T, theirs T) bool) (bool, error) {
	changed := false
	err := store.Retry(ctx, func() error {
		theirs, err := store.Decode[packed[T]](filed)
		if err != nil {
			return err
		}
		ours, held, err := load[T](ctx, h, filed.Key)
		if err != nil {
			return err
		}
		changed = merge(&ours, theirs.Value.value)
		if !changed {
			return nil
		}
		expires := max(held.Expires, filed.Expires)
		if theirs.Value.isPackOf(&ours) { // as in a restore, where compressing it again would take most of the time
			return store.Apply(ctx, h.store, held.Replace(filed.Data, expires))
		}
		return store.Apply(ctx, h.store, put(held, ours, expires))
	})
	return changed, err
}

// ApplyErasure deletes the history here that an exported item of the kind store.HistoryChoice says was erased. Call it
// before importing the export's history, or an erased day could win over the export's copy of that day.
//
// leaveOut says that the export still has history which has been deleted here. Add the item's key to Importer's removals.
func (h *History) ApplyErasure(ctx context.Context, filed store.Item) (leaveOut bool, err error) {
	theirs, err := store.Decode[Choice](filed)
	if err != nil {
		return false, err
	}
	if theirs.Value.Erasing { // unless that has been finished here, importChoice or Purge deletes both copies at once
		ours, err := store.LoadOrAbsent[Choice](ctx, h.store, filed.Key)
		return !ours.Value.Erasing && ours.Value.Erased >= theirs.Value.Erased, err
	}
	return false, store.Retry(ctx, func() error {
		return h.deleteErased(ctx, erasure{protocol.PublisherID(filed.Sort), theirs.Value.Erased})
	})
}

// importChoice keeps the later of two choices, and sees that what it erased is deleted.
func (h *History) importChoice(ctx context.Context, filed store.Item) (changed bool, err error) {
	theirs, err := store.Decode[Choice](filed)
	if err != nil {
		return false, err
	}
	err = store.Retry(ctx, func() error {
		ours, err := store.LoadOrAbsent[Choice](ctx, h.store, filed.Key)
		changed = err == nil && theirs.Value.follows(ours.Value)
		if !changed {
			return err
		}
		choice := theirs.Value
		choice.Erased = max(choice.Erased, ours.Value.Erased)
		erased := erasure{protocol.PublisherID(filed.Sort), choice.Erased}
		if choice.Off { // Purge then deletes what came later too
			var left bool
			left, err = h.holds(ctx, erasure{erased.publisher, math.MaxInt64})
			choice.Erasing = choice.Erasing || left
		} else {
			choice.Erasing, err = false, h.deleteErased(ctx, erased)
		}
		if err != nil {
			return err
		}
		ours.Value = choice
		return store.Apply(ctx, h.store, ours.Put())
	})
	return changed, err
}

// follows reports whether the choice is a later one, or the same once its erasure was finished.
func (c Choice) follows(other Choice) bool {
	return c.Updated > other.Updated || c.Updated == other.Updated && other.Erasing && !c.Erasing && !c.Off
}

// deleteErased deletes what an erasure covers, if any of that is here.
func (h *History) deleteErased(ctx context.Context, e erasure) error {
	left, err := h.holds(ctx, e)
	if err != nil || !left {
		return err
	}
	return h.deleteHistory(ctx, e)
}

// holds reports whether the directory has a server that the erasure covers.
func (h *History) holds(ctx context.Context, e erasure) (bool, error) {
	entries, err := h.readDirectory(ctx)
	return slices.ContainsFunc(entries, e.coversPartOf), err
}

// join adds up two days that have no hour in common, as after a move. Otherwise it keeps the fuller one.
func (s *series) join(theirs series) (changed bool) {
	for _, other := range theirs.Days {
		ours := s.ensure(other.Start)
		var overlap bool
		var ourMinutes, theirMinutes uint32
		for i := range ours.Hours {
			here, there := ours.Hours[i].minutes(), other.Hours[i].minutes()
			overlap = overlap || here > 0 && there > 0
			ourMinutes += here
			theirMinutes += there
		}
		switch {
		case !overlap && theirMinutes > 0:
			ours.add(&other)
			changed = true
		case theirMinutes > ourMinutes:
			*ours, changed = other, true
		}
	}
	changed = changed || theirs.Through > s.Through
	s.Through = max(s.Through, theirs.Through)
	return changed
}

// minutes returns how many minutes the hour covers, in the totals or for one server.
func (h hour) minutes() uint32 { return cmp.Or(uint32(h.Known), h.ServerMinutes) }

func (d *directory) join(theirs directory) (changed bool) {
	for _, other := range theirs {
		i := slices.IndexFunc(*d, func(e entry) bool { return e.Server.ref() == other.Server.ref() })
		switch {
		case i < 0:
			*d = append(*d, other)
		case other.Through > (*d)[i].Through:
			(*d)[i] = other.withPast((*d)[i])
		case other.FirstSeen < (*d)[i].FirstSeen:
			(*d)[i] = (*d)[i].withPast(other)
		default:
			continue
		}
		changed = true
	}
	return changed
}

// withPast returns the entry with whatever an older copy knows of the time before the entry began.
func (e entry) withPast(older entry) entry {
	if older.FirstSeen >= e.FirstSeen {
		return e
	}
	separate := older.LastSeen < e.FirstSeen
	e.Hours, e.Days = e.Hours.after(older.Hours, separate), e.Days.after(older.Days, separate)
	e.FirstSeen, e.KnownBefore = older.FirstSeen, older.KnownBefore
	e.LastGame, e.Minutes = max(e.LastGame, older.LastGame), e.Minutes+older.Minutes
	return e
}

// after returns the tallies with the earlier ones in front. If they count separate minutes, one that both have is added up.
func (t tallies) after(earlier tallies, separate bool) (all tallies) {
	for _, old := range earlier {
		switch {
		case len(t) == 0 || old.Start < t[0].Start:
			all = append(all, old)
		case separate && old.Start == t[0].Start:
			t[0].Minutes += old.Minutes
			t[0].PlayerMinutes += old.PlayerMinutes
		}
	}
	return append(all, t...)
}
