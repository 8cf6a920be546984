package history

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// MaxAge is the longest that a process answers from what it has read. An admin's decision shows at once.
const MaxAge = 30 * time.Second

// view is the part of the history that every question needs, as the public may see it.
type view struct {
	time     time.Time
	revision store.Revision // of store.StandingChanges, as read before the rest
	cursor   cursor
	unstored []*block
	entries  directory // with the unstored blocks
	totals   series    // of the last year, with the unstored blocks, and with hidden servers

	rules  *namerules.Set
	shown  []shownServer
	hidden []*entry

	mu           sync.Mutex
	publicTotals *series // without the hidden servers; nil until it is needed
}

// shownServer is a server that the public may see.
type shownServer struct {
	*entry
	publisher *registry.Publisher
	unranked  bool
}

func (s shownServer) info() stats.ServerInfo {
	return stats.ServerInfo{
		ID: s.Server.ID, Name: s.Server.Name, Region: s.Server.Setting.Region, Publisher: s.publisher.Info(),
		FirstSeen: s.FirstSeen, LastSeen: s.LastSeen,
	}
}

// cache holds the latest view. Its lock makes requests share one rebuild.
type cache struct {
	sync.Mutex
	latest *view
}

// view returns the history as it is now. Between rebuilds that takes one small read.
func (h *History) view(ctx context.Context) (*view, error) {
	if !h.Enabled() {
		return nil, errDisabled
	}
	revision, err := store.StandingChanges.Read(ctx, h.store)
	if err != nil {
		return nil, err
	}
	h.cache.Lock()
	defer h.cache.Unlock()
	if last := h.cache.latest; last != nil && last.revision == revision && h.now().Sub(last.time).Abs() < MaxAge {
		return last, nil
	}
	h.cache.latest = nil // so that two are not in memory at once
	v, err := h.readView(ctx)
	if err != nil {
		return nil, err
	}
	if err := h.decideVisibility(ctx, v); err != nil {
		return nil, err
	}
	v.revision, h.cache.latest = revision, v
	return v, nil
}

func (h *History) readView(ctx context.Context) (v *view, err error) {
	// The cursor comes first: whatever is stored after it is read, the items then say that they have it.
	v = &view{time: h.now()}
	v.cursor, _, err = load[cursor](ctx, h, cursorKey)
	if err != nil {
		return nil, err
	}
	v.unstored, err = h.unstoredBlocks(ctx, v.cursor, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	v.entries, err = h.readDirectory(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range v.unstored {
		v.entries.addBlock(b, func(servers.Ref) bool { return true })
	}
	v.entries = slices.DeleteFunc(v.entries, func(e entry) bool { return e.expiry() <= v.time.Unix() })

	v.totals, err = h.readMonths(ctx, totalsKey, v.window(stats.Year).From, v.time.Unix())
	for _, b := range v.unstored {
		v.totals.addBlock(b.after.Through, &b.totals)
	}
	return v, err
}

func (h *History) readDirectory(ctx context.Context) (all directory, err error) {
	items, err := h.store.Get(ctx, directoryKeys()...)
	for _, it := range items {
		part, err := decode[directory](h, it)
		if err != nil {
			return nil, err
		}
		all = append(all, part...)
	}
	return all, err
}

// readMonths joins the months that cover a span of time.
func (h *History) readMonths(ctx context.Context, key func(int64) store.Key, from, to int64) (all series, err error) {
	var keys []store.Key
	for t := from; t < nextMonth(to); t = nextMonth(t) {
		keys = append(keys, key(t))
	}
	if len(keys) == 0 {
		return all, nil
	}
	items, err := h.store.Get(ctx, keys...)
	for _, it := range items {
		month, err := decode[series](h, it)
		if err != nil {
			return all, err
		}
		all.Days, all.Through = append(all.Days, month.Days...), max(all.Through, month.Through)
	}
	return all, err
}

// readServer returns a server's figures, from the given time or earlier.
func (h *History) readServer(ctx context.Context, v *view, e *entry, from int64) (series, error) {
	ref := e.Server.ref()
	key := func(t int64) store.Key { return serverKey(ref, t) }
	figures, err := h.readMonths(ctx, key, max(from, e.FirstSeen), e.LastSeen)
	for _, b := range v.unstored {
		if a := b.servers[ref]; a != nil {
			figures.addBlock(b.after.Through, &a.figures)
		}
	}
	return figures, err
}

func (h *History) decideVisibility(ctx context.Context, v *view) error {
	choices, err := h.choices(ctx)
	if err != nil {
		return err
	}
	v.rules, err = h.servers.NameRules(ctx)
	if err != nil {
		return err
	}
	var ids []protocol.PublisherID
	for i := range v.entries {
		ids = append(ids, v.entries[i].Server.Publisher)
	}
	publishers := servers.Publishers{}
	if err := h.servers.ReadPublishersByID(ctx, ids, publishers); err != nil {
		return err
	}
	now := h.now()
	for i := range v.entries {
		e := &v.entries[i]
		publisher := publishers[e.Server.Publisher]
		visibility := h.servers.VisibilityOf(e.Server.subject(), publisher, v.rules, now)
		if visibility.Shown() && choices.keeps(e) {
			v.shown = append(v.shown, shownServer{entry: e, publisher: publisher, unranked: visibility.Unranked})
		} else {
			v.hidden = append(v.hidden, e)
		}
	}
	return nil
}

// totalsOf returns the view's totals without its hidden servers.
func (h *History) totalsOf(ctx context.Context, v *view) (*series, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.publicTotals != nil {
		return v.publicTotals, nil
	}
	totals := &series{Days: slices.Clone(v.totals.Days)}
	for i := range totals.Days {
		totals.Days[i].Shares = slices.Clone(totals.Days[i].Shares)
	}
	var removing sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, e := range v.hidden {
		group.Go(func() error {
			figures, err := h.readServer(ctx, v, e, v.window(stats.Year).From)
			removing.Lock()
			defer removing.Unlock()
			totals.remove(&figures)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	v.publicTotals = totals
	return totals, nil
}

// server returns the server with the given id, or not_found. A hidden server gets the same answer as an unknown one.
func (v *view) server(id protocol.ServerID) (found shownServer, err error) {
	for _, s := range v.shown {
		// A key that changed hands leaves an older server of the same id.
		if s.Server.ID == id && (found.entry == nil || s.LastSeen > found.LastSeen) {
			found = s
		}
	}
	if found.entry == nil {
		err = protocol.Refuse(protocol.CodeNotFound, "there is no history of a server %q", protocol.Sanitize(string(id), 16))
	}
	return found, err
}

func (v *view) window(period stats.Period) stats.Window {
	return stats.Window{
		Period: period, From: period.Start(v.time).Unix(), To: v.time.Unix(), Simulated: v.cursor.SimulatedUntil != 0,
	}
}

// watched returns how many minutes of an hour the master sampled since it first saw the server.
func (e *entry) watched(start int64, totals hour) int64 {
	switch first := startOf(anHour, e.FirstSeen); {
	case start < first:
		return 0
	case start == first:
		return max(0, int64(totals.Known)-int64(e.KnownBefore))
	}
	return int64(totals.Known)
}
