package history

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// eraseDelay is longer than any roll-up. One that began before an erasure may still write what it erased.
const eraseDelay = 5 * time.Minute

// Purge deletes the history that has been erased. It is upkeep's task, and so runs even while history is off.
func (h *History) Purge(ctx context.Context) error {
	records, err := store.LoadAll[Choice](ctx, h.store, store.Query{Kind: store.HistoryChoice})
	errs := []error{err}
	for _, choice := range records {
		if !choice.Value.Erasing || h.now().Sub(time.Unix(choice.Value.Erased, 0)) < eraseDelay {
			continue
		}
		// Nothing has been kept since, so all of it goes, whatever the clock said at the erasure.
		err := h.deleteHistory(ctx, erasure{protocol.PublisherID(choice.Sort), math.MaxInt64})
		if err == nil {
			choice.Value.Erasing = false
			err = store.Apply(ctx, h.store, choice.Put())
			store.StandingChanges.Bump(ctx, h.store, h.log)
		}
		if !errors.Is(err, store.ErrConflict) { // something changed meanwhile, and the next run goes on from there
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// erasure covers what a publisher's servers did up to a time.
type erasure struct {
	publisher protocol.PublisherID
	through   int64
}

func (e erasure) coversGame(g game) bool {
	return g.Server.Publisher == e.publisher && g.Start <= e.through
}

func (e erasure) coversPartOf(server entry) bool {
	return server.Server.Publisher == e.publisher && server.FirstSeen+aMinute <= e.through
}

// deleteHistory changes the directory's entries last: until then, readers take the publisher out of the totals.
// Samples are left to PurgeSamples, since each needs those before it.
func (h *History) deleteHistory(ctx context.Context, e erasure) error {
	entries, err := h.readDirectory(ctx)
	if err != nil {
		return err
	}
	// A server that came after the erasure keeps its first hour, even if that is the erasure's.
	isLater := func(it store.Item, prefix string) bool {
		return slices.ContainsFunc(entries, func(server entry) bool {
			return server.Server.Publisher == e.publisher && !e.coversPartOf(server) &&
				strings.HasPrefix(it.Sort, under(prefix, server.Server.ref()))
		})
	}
	for _, prefix := range []string{serverPrefix, gamesPrefix} {
		q := store.Query{Kind: store.History, Prefix: prefix + string(e.publisher) + "/"}
		for it, err := range store.Each(ctx, h.store, q) {
			switch {
			case err != nil, isLater(it, prefix):
			case prefix == serverPrefix:
				err = h.deleteHours(ctx, it, e.through)
			default:
				err = h.deleteGames(ctx, it, e)
			}
			if err != nil {
				return err
			}
		}
	}
	errs := []error{update(ctx, h, cursorKey, func(c *cursor) (int64, bool) {
		before := len(c.Playing)
		c.Playing = slices.DeleteFunc(c.Playing, e.coversGame)
		return 0, len(c.Playing) < before
	})}
	for _, key := range directoryKeys() {
		errs = append(errs, store.Retry(ctx, func() error { return h.deleteEntries(ctx, key, e) }))
	}
	return errors.Join(errs...)
}

// deleteHours deletes hours of one server's month, and in the same commit takes them out of the totals.
// Otherwise erasing a hidden server would bring its numbers back.
func (h *History) deleteHours(ctx context.Context, it store.Item, through int64) error {
	server, err := decode[series](h, it)
	if err != nil {
		return err
	}
	key := store.History.Key(totalsPrefix + it.Sort[strings.LastIndex(it.Sort, "/")+1:])
	totals, stored, err := load[series](ctx, h, key)
	if err != nil {
		return err
	}
	server.eraseThrough(through, &totals)
	rest := it.Delete()
	if len(server.Days) > 0 {
		rest = put(it, server, it.Expires)
	}
	return store.Apply(ctx, h.store, put(stored, totals, it.Expires), rest)
}

// eraseThrough takes the hours that begin by the given time out of a server's figures, and out of the totals.
// Shares are kept by the day, so a day that loses only some hours keeps the others' play under no name.
func (s *series) eraseThrough(through int64, totals *series) {
	var left []day
	for _, whole := range s.Days {
		gone, kept := whole, day{Start: whole.Start}
		for i, h := range whole.Hours {
			if whole.Start+int64(i)*anHour > through {
				gone.Hours[i], kept.Hours[i] = hour{}, h
				kept.addUnnamedPlay(h.PlayerMinutes)
			}
		}
		if kept.Hours == whole.Hours && whole.Start+aDay > through {
			left = append(left, whole)
			continue
		}
		if total := totals.find(whole.Start); total != nil {
			total.remove(&gone)
			total.add(&day{Shares: kept.Shares})
		}
		if gone.Hours != whole.Hours {
			left = append(left, kept)
		}
	}
	s.Days = left
}

func (h *History) deleteGames(ctx context.Context, it store.Item, e erasure) error {
	games, err := decode[gameList](h, it)
	if err != nil {
		return err
	}
	games = slices.DeleteFunc(games, e.coversGame)
	if len(games) == 0 {
		return store.Apply(ctx, h.store, it.Delete())
	}
	return store.Apply(ctx, h.store, put(it, games, it.Expires))
}

// deleteEntries deletes the covered entries of one item of the directory. A server with hours left gets a new one.
func (h *History) deleteEntries(ctx context.Context, key store.Key, e erasure) error {
	entries, it, err := load[directory](ctx, h, key)
	if err != nil || !slices.ContainsFunc(entries, e.coversPartOf) {
		return err
	}
	var left directory
	for _, server := range entries {
		if e.coversPartOf(server) {
			month := func(t int64) store.Key { return serverKey(server.Server.ref(), t) }
			figures, err := h.readMonths(ctx, month, min(e.through, server.LastSeen), server.LastSeen)
			if err != nil {
				return err
			}
			server = server.withOnly(figures)
		}
		if server.FirstSeen != 0 {
			left = append(left, server)
		}
	}
	return store.Apply(ctx, h.store, put(it, left, entries.expiry()))
}

// withOnly returns the entry as if the server had done only what the figures have. With none, its FirstSeen is 0.
func (e entry) withOnly(figures series) entry {
	rebuilt := entry{Server: e.Server, Through: e.Through, LastSeen: e.LastSeen, LastGame: e.LastGame}
	for _, d := range figures.Days {
		first := slices.IndexFunc(d.Hours[:], func(h hour) bool { return h.ServerMinutes > 0 })
		if first >= 0 {
			rebuilt.add(&activity{firstSeen: d.Start + int64(first)*anHour, figures: d})
		}
	}
	return rebuilt
}
