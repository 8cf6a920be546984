package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// outageGap is the time between two samples that means an outage. A shorter one expires no server.
	outageGap = 75
	// refillTime is how long servers have to come back after an outage, before their absence counts as downtime.
	refillTime = 3 * aMinute
	// maxDescribed keeps an item within the store's limit.
	maxDescribed = 1000
)

// sampler remembers the end of the log, so that a run reads only what others have added.
type sampler struct {
	sync.Mutex
	replay
	after string // the sort key of the last item that it has read
}

func (s *sampler) catchUp(ctx context.Context, h *History) error {
	if s.after == "" {
		newest, err := h.store.Range(ctx, store.Query{Kind: store.HistorySample, Reverse: true, Limit: 1})
		if err != nil || len(newest) == 0 {
			return err
		}
		s.after, _, _ = strings.Cut(newest[0].Sort, "/")
	}
	items, err := h.store.Range(ctx, store.Query{Kind: store.HistorySample, After: s.after})
	for _, it := range items {
		next, err := decode[sample](h, it)
		if err != nil {
			return err
		}
		if next.Time != 0 {
			s.apply(next)
		}
		s.after = it.Sort
	}
	return err
}

// Sample is the job: it records the list once for the present minute, and stores any block that is over.
// Running it again, or in two processes at once, changes nothing.
func (h *History) Sample(ctx context.Context, lists *list.Cache) error {
	if !h.Enabled() {
		return nil
	}
	h.sampler.Lock()
	defer h.sampler.Unlock()
	c, _, err := load[cursor](ctx, h, cursorKey)
	if err != nil {
		return err
	}
	err = store.Retry(ctx, func() error { return h.appendSample(ctx, lists, c) })
	if c.Through != 0 && h.now().Unix() >= c.Through+aBlock+rollUpDelay {
		err = errors.Join(err, h.rollUp(ctx))
	}
	return err
}

func (h *History) appendSample(ctx context.Context, lists *list.Cache, c cursor) error {
	if err := h.sampler.catchUp(ctx, h); err != nil {
		return err
	}
	now, last := h.now().Unix(), h.sampler.last
	if ahead := max(last.Time, c.Through); ahead > now+protocol.MaxSkew {
		return fmt.Errorf("history reaches %s, which is in the future: set this machine's clock right",
			time.Unix(ahead, 0).UTC().Format(time.RFC3339))
	}
	if startOf(aMinute, now) <= last.Time || now < c.Through {
		return nil
	}
	snapshot, err := lists.Snapshot(ctx)
	if err != nil {
		return err
	}
	if c.Through == 0 {
		if len(snapshot.Entries) == 0 {
			return nil // history starts with the first server, so a new master has none to clash with an import
		}
		if err := h.moveCursor(ctx, cursor{Through: startOf(aBlock, now)}); err != nil {
			return err
		}
	}
	choices, err := h.choices(ctx)
	if err != nil {
		return err
	}
	// Work on a copy: the sampler learns of this sample as it does of others', by reading it.
	var log replay
	if startOf(aBlock, now) == startOf(aBlock, last.Time) {
		for _, d := range h.sampler.slots {
			log.describe(d)
		}
		log.last = last
	}
	next := h.newSample(now, snapshot, choices, &log)
	if last.Time == 0 {
		last.Listed = c.Listed
	}
	next.awaitRefill(last)
	return store.Apply(ctx, h.store, h.sampler.append(next, log.last.Time)...)
}

func (h *History) newSample(now int64, snapshot *list.Snapshot, choices choices, log *replay) sample {
	s := sample{Time: now, Counts: true}
	size := len(log.slots) + len(snapshot.Entries)
	states, players := make([]byte, size), make([]byte, size)
	unnamedAt := map[setting]int{}
	for i := range snapshot.Entries {
		e := &snapshot.Entries[i]
		if snapshot.Doubt(e.ID) != "" {
			continue
		}
		s.Listed++
		where := setting{Map: e.Map, Region: e.Region, Engine: e.Engine, NetworkVersion: e.NetworkVersion}
		if !e.Dedicated || !choices[e.Publisher.ID].records(now) {
			where = h.withoutOwnWords(where)
			if e.Players == 0 {
				where = setting{} // it adds to no share
			}
			at, seen := unnamedAt[where]
			if !seen {
				at = len(s.Unnamed)
				s.Unnamed = append(s.Unnamed, unnamed{Setting: where})
				unnamedAt[where] = at
			}
			s.Unnamed[at].Games++
			s.Unnamed[at].Players += uint32(e.Players)
			continue
		}
		d := description{
			Publisher: e.Publisher.ID, ID: e.ID, Key: snapshot.Key(e.ID), Setting: where, Kind: e.Kind,
			Name: e.Name, Gametype: e.Gametype, Variant: e.Variant, Build: e.Build,
		}
		slot, known := log.slotOf[d.ref()]
		if !known || log.slots[slot] != d {
			slot = log.describe(d)
			s.Described = append(s.Described, d)
		}
		states[slot], players[slot] = waiting, e.Players
		if e.InProgress {
			states[slot] = inProgress
		}
	}
	s.States, s.Players = states[:len(log.slots)], players[:len(log.slots)]
	return s
}

// withoutOwnWords keeps only a stock map and a usual region. Nothing will say whose the
// game was, so hiding it or its publisher could not take its host's words out of the shares.
func (h *History) withoutOwnWords(where setting) setting {
	if !protocol.IsStockMap(where.Map) {
		where.Map = ""
	}
	if !slices.Contains(h.settings.Discord.Regions, where.Region) {
		where.Region = ""
	}
	return where
}

// awaitRefill makes the sample unknown if the master has just come back, and its servers have not.
// They expired because of the master's outage, which must not count as their downtime.
func (s *sample) awaitRefill(last sample) {
	resumed := last.Resumed
	if s.Time-last.Time > outageGap {
		resumed = s.Time
	}
	if s.Listed < last.Listed && s.Time-resumed < refillTime {
		*s = sample{Time: s.Time, Described: s.Described, Listed: last.Listed, Resumed: resumed}
	}
}

// append returns the writes that add a sample to the log. Each needs its place to be free,
// so of two runs that read the same log, one gets a conflict and finds the minute taken.
func (s *sampler) append(next sample, follows int64) (writes []store.Write) {
	var parts []sample
	for len(next.Described) > maxDescribed {
		parts = append(parts, sample{Time: next.Time, Described: next.Described[:maxDescribed], Listed: next.Listed})
		next.Described = next.Described[maxDescribed:]
	}
	prefix, place := blockPrefix(next.Time), 0
	if number, sameBlock := strings.CutPrefix(s.after, prefix); sameBlock {
		place, _ = strconv.Atoi(number)
	}
	expires := monthExpiry(next.Time) // as its figures would. PurgeSamples deletes it long before, once they are stored
	for _, part := range append(parts, next) {
		place++
		part.Follows, follows = follows, next.Time
		key := store.HistorySample.Key(fmt.Sprintf("%s%04d", prefix, place))
		writes = append(writes, put(store.Item{Key: key}, part, expires))
	}
	return writes
}
