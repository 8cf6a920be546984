package cost

import (
	"context"
	"maps"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// units are DynamoDB's capacity units.
type units struct{ reads, writes float64 }

func (u *units) add(more units) {
	u.reads += more.reads
	u.writes += more.writes
}

// charge is the units of one or more calls: in the Live table, which may be provisioned, and in the others.
type charge struct {
	live, others  units
	registryReads float64 // the part of others.reads that is in the Registry table
}

func (c *charge) add(key store.Key, more units) {
	if dynamo.StaysInLive(key) {
		c.live.add(more)
	} else {
		c.others.add(more)
	}
	if key.Kind.Table == store.Registry {
		c.registryReads += more.reads
	}
}

// meter is what one function, or the prober, used.
type meter struct {
	charge
	invocations, calls float64
	bytes              float64 // read, or answered with
	// partialReads is the calls that read some of the Live table's items, but not all servers as the list does.
	partialReads float64
	waited       time.Duration

	edgeRequests, bytesSent, bytesUploaded float64
}

// usage is what a master used, by function.
type usage struct {
	mu     sync.Mutex
	meters map[string]meter
}

func newUsage() *usage { return &usage{meters: map[string]meter{}} }

func (u *usage) count(name string, add func(*meter)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	m := u.meters[name]
	add(&m)
	u.meters[name] = m
}

// take returns the meters, and sets them back to zero.
func (u *usage) take() map[string]meter {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.meters)
	return maps.Clone(u.meters)
}

// metered is a store that counts capacity units as DynamoDB does, and fails a call that the table throttles.
type metered struct {
	store.Store
	usage   *usage
	table   *table
	name    string
	latency time.Duration
}

func roundUp(bytes int, each float64) float64 { return max(1, math.Ceil(float64(bytes)/each)) }

func (s metered) bill(bytes int, c charge) error {
	time.Sleep(s.latency)
	if err := s.table.use(s.name, c.live); err != nil {
		return err
	}
	s.usage.count(s.name, func(m *meter) {
		m.calls++
		m.bytes += float64(bytes)
		m.live.add(c.live)
		m.others.add(c.others)
		m.registryReads += c.registryReads
	})
	return nil
}

// Get is billed item by item, absent ones too.
func (s metered) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	var c charge
	bytes := 0
	for _, it := range items {
		bytes += dynamo.BilledBytes(it)
		c.add(it.Key, units{reads: roundUp(dynamo.BilledBytes(it), 4096)})
	}
	if c.live.reads > 0 {
		s.usage.count(s.name, func(m *meter) { m.partialReads++ })
	}
	if err := s.bill(bytes, c); err != nil {
		return nil, err
	}
	return items, nil
}

// Range is billed by the sum of its items.
func (s metered) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := s.Store.Range(ctx, q)
	if err != nil {
		return nil, err
	}
	var c charge
	bytes := 0
	for _, it := range items {
		bytes += dynamo.BilledBytes(it)
	}
	c.add(q.Key(""), units{reads: roundUp(bytes, 4096)})
	if c.live.reads > 0 && q != (store.Query{Kind: store.Server}) {
		s.usage.count(s.name, func(m *meter) { m.partialReads++ })
	}
	if err := s.bill(bytes, c); err != nil {
		return nil, err
	}
	return items, nil
}

// Commit is billed by the larger of each old and new item, whether or not its conditions hold, and
// twice as a transaction.
func (s metered) Commit(ctx context.Context, writes ...store.Write) error {
	var c charge
	for _, w := range writes {
		old, err := s.Store.Get(ctx, w.Key)
		if err != nil {
			return err
		}
		size := roundUp(max(dynamo.BilledBytes(old[0]), dynamo.BilledBytes(w.Item)), 1024)
		c.add(w.Key, units{writes: size * float64(min(len(writes), 2))})
	}
	if err := s.bill(0, c); err != nil {
		return err
	}
	return s.Store.Commit(ctx, writes...)
}

func (s metered) Add(ctx context.Context, key store.Key, delta, expires int64) (int64, error) {
	var c charge
	c.add(key, units{writes: 1})
	if err := s.bill(0, c); err != nil {
		return 0, err
	}
	return s.Store.Add(ctx, key, delta, expires)
}

func TestUnitsAreCountedAsDynamoDBCountsThem(t *testing.T) {
	s := metered{Store: storetest.NewMemory(time.Now), usage: newUsage(), table: new(table), name: "test"}
	put := func(sort string, size int) store.Write {
		return store.Item{Key: store.Server.Key(sort)}.Replace(make([]byte, size), 0)
	}
	_ = s.Commit(t.Context(), put("a", 1500))                                     // 2
	_ = s.Commit(t.Context(), put("b", 10), put("c", 4500))                       // 2 * (1 + 5)
	_ = s.Commit(t.Context(), put("a", 10))                                       // 2, though it fails
	_, _ = s.Get(t.Context(), store.Server.Key("c"), store.Publisher.Key("none")) // 2, and 1 elsewhere
	_, _ = s.Range(t.Context(), store.Query{Kind: store.Server})                  // 2
	_, _ = s.Add(t.Context(), store.Rate.Key("r"), 1, 0)                          // 1 elsewhere
	want := charge{live: units{reads: 4, writes: 16}, others: units{reads: 1, writes: 1}, registryReads: 1}
	if got := s.usage.take()["test"].charge; got != want {
		t.Errorf("counted %+v", got)
	}
}
