package history

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// rollUpDelay is longer than any run of the job, so that no sample joins a block while it is being stored.
	rollUpDelay = 2 * aMinute
	// parallelCalls is how many calls to the store are made at once.
	parallelCalls = 8
)

// rollUp stores the blocks that are over. It moves the cursor last, so after a crash
// the next run adds the same block again, to the items that don't have it yet.
func (h *History) rollUp(ctx context.Context) error {
	c, _, err := load[cursor](ctx, h, cursorKey)
	if err != nil {
		return err
	}
	open := startOf(aBlock, h.now().Unix()-rollUpDelay)
	blocks, err := h.unstoredBlocks(ctx, c, open)
	if err != nil {
		return err
	}
	for _, b := range blocks {
		if err := h.storeBlock(ctx, b); err != nil {
			return err
		}
		c = b.after
		if err := h.moveCursor(ctx, c); err != nil {
			return err
		}
	}
	c.Through = open // past any blocks with no sample
	return h.moveCursor(ctx, c)
}

// PurgeSamples deletes the oldest samples, if they are past SampleRetention. They don't expire by themselves then,
// because a master that was off has yet to store them. It is upkeep's task, and so runs even while history is off.
func (h *History) PurgeSamples(ctx context.Context) error {
	const mostInARun = 500
	firstKept := blockPrefix(h.now().Add(-SampleRetention).Unix())
	q := store.Query{Kind: store.HistorySample, Limit: 1}
	oldest, err := h.store.Range(ctx, q)
	if err != nil || len(oldest) == 0 || oldest[0].Sort >= firstKept {
		return err
	}
	c, _, err := load[cursor](ctx, h, cursorKey)
	if err == nil && blockPrefix(c.Through) < firstKept {
		err = h.rollUp(ctx)
	}
	if err != nil {
		return err
	}
	q.Limit = mostInARun
	oldest, err = h.store.Range(ctx, q)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, it := range oldest {
		if it.Sort >= firstKept {
			break
		}
		group.Go(func() error { return store.ApplyUnlessChanged(ctx, h.store, it.Delete()) }) // another run may delete it
	}
	return group.Wait()
}

func (h *History) moveCursor(ctx context.Context, to cursor) error {
	return update(ctx, h, cursorKey, func(c *cursor) (int64, bool) { return 0, c.advance(to) })
}

func (c *cursor) advance(to cursor) (moved bool) {
	if to.Through <= c.Through {
		return false
	}
	*c = to
	return true
}

// storeBlock writes each item by itself, since a transaction would cost twice as much.
func (h *History) storeBlock(ctx context.Context, b *block) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	addTo := func(key store.Key, figures *day) error {
		return update(ctx, h, key, func(month *series) (int64, bool) {
			return monthExpiry(figures.Start), month.addBlock(b.after.Through, figures)
		})
	}
	group.Go(func() error { return addTo(totalsKey(b.totals.Start), &b.totals) })
	for _, key := range directoryKeys() {
		group.Go(func() error {
			return update(ctx, h, key, func(d *directory) (int64, bool) {
				added := d.addBlock(b, func(ref servers.Ref) bool { return directoryKey(ref.ID) == key })
				pruned := d.prune(h.now().Unix())
				return d.expiry(), added || pruned
			})
		})
	}
	for ref, a := range b.servers {
		group.Go(func() error { return addTo(serverKey(ref, a.figures.Start), &a.figures) })
		group.Go(func() error { return h.storeGames(ctx, a.games) })
	}
	return group.Wait()
}

// storeGames stores one server's games, which are in order, a day at a time.
func (h *History) storeGames(ctx context.Context, games []game) error {
	for len(games) > 0 {
		first := games[0]
		count := slices.IndexFunc(games, func(g game) bool { return startOf(aDay, g.End) != startOf(aDay, first.End) })
		if count < 0 {
			count = len(games)
		}
		err := update(ctx, h, gamesKey(first.Server.ref(), first.End), func(stored *gameList) (int64, bool) {
			return gamesExpiry(first.End), stored.add(games[:count])
		})
		if err != nil {
			return err
		}
		games = games[count:]
	}
	return nil
}

// gameList is one server's games, in the order in which they ended.
type gameList []game

// add adds the games that the list lacks.
func (l *gameList) add(games []game) (added bool) {
	for _, g := range games {
		i, found := slices.BinarySearchFunc(*l, g, func(a, b game) int { return cmp.Compare(a.End, b.End) })
		if !found {
			*l, added = slices.Insert(*l, i, g), true
		}
	}
	return added
}
