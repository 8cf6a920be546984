package cost

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// meter is what one function, or the prober, used.
type meter struct {
	invocations, calls    float64
	bytes                 float64 // read, or answered with
	readUnits, writeUnits float64
}

// usage is what a master used.
type usage struct {
	mu                      sync.Mutex
	meters                  map[string]*meter
	edgeRequests, edgeBytes float64
	logBytes, alarmMetrics  float64
}

// count calls add with the named meter. It holds the lock, so add may change the rest of the usage too.
func (u *usage) count(name string, add func(*meter)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.meters[name] == nil {
		u.meters[name] = new(meter)
	}
	add(u.meters[name])
}

func (u *usage) of(name string) (copied meter) {
	u.count(name, func(m *meter) { copied = *m })
	return copied
}

func (u *usage) sum() (all meter) {
	for _, m := range u.meters {
		all.readUnits += m.readUnits
		all.writeUnits += m.writeUnits
	}
	return all
}

// metered is a store that counts capacity units as DynamoDB does.
type metered struct {
	store.Store
	usage *usage
	name  string
}

func units(bytes int, each float64) float64 { return max(1, math.Ceil(float64(bytes)/each)) }

func (s metered) bill(bytes int, reads, writes float64) {
	s.usage.count(s.name, func(m *meter) {
		m.calls++
		m.bytes += float64(bytes)
		m.readUnits += reads
		m.writeUnits += writes
	})
}

// Get is billed item by item, absent ones too.
func (s metered) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	bytes, reads := 0, 0.0
	for _, it := range items {
		bytes += dynamo.BilledBytes(it)
		reads += units(dynamo.BilledBytes(it), 4096)
	}
	s.bill(bytes, reads, 0)
	return items, err
}

// Range is billed by the sum of its items.
func (s metered) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := s.Store.Range(ctx, q)
	bytes := 0
	for _, it := range items {
		bytes += dynamo.BilledBytes(it)
	}
	s.bill(bytes, units(bytes, 4096), 0)
	return items, err
}

// Commit is billed by the larger of each old and new item, whether or not its conditions hold, and
// twice as a transaction.
func (s metered) Commit(ctx context.Context, writes ...store.Write) error {
	total := 0.0
	for _, w := range writes {
		old, err := s.Store.Get(ctx, w.Key)
		if err != nil {
			return err
		}
		total += units(max(dynamo.BilledBytes(old[0]), dynamo.BilledBytes(w.Item)), 1024)
	}
	if len(writes) > 1 {
		total *= 2
	}
	s.bill(0, 0, total)
	return s.Store.Commit(ctx, writes...)
}

func (s metered) Add(ctx context.Context, key store.Key, delta, expires int64) (int64, error) {
	s.bill(0, 0, 1)
	return s.Store.Add(ctx, key, delta, expires)
}

func TestUnitsAreCountedAsDynamoDBCountsThem(t *testing.T) {
	u := &usage{meters: map[string]*meter{}}
	s := metered{storetest.NewMemory(time.Now), u, "test"}
	put := func(sort string, size int) store.Write {
		return store.Item{Key: store.Server.Key(sort)}.Replace(make([]byte, size), 0)
	}
	_ = s.Commit(t.Context(), put("a", 1500))                                  // 2
	_ = s.Commit(t.Context(), put("b", 10), put("c", 4500))                    // 2 * (1 + 5)
	_ = s.Commit(t.Context(), put("a", 10))                                    // 2, though it fails
	_, _ = s.Get(t.Context(), store.Server.Key("c"), store.Server.Key("none")) // 2 + 1
	_, _ = s.Range(t.Context(), store.Query{Kind: store.Server})               // 2
	if m := u.of("test"); m.writeUnits != 16 || m.readUnits != 5 {
		t.Errorf("counted %+v", m)
	}
}
