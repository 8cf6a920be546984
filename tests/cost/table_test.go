package cost

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/store/dynamo"
)

// scalingTime is how long auto scaling takes from a rise in load to the new capacity. The first two minutes
// are those that its alarm waits for.
const scalingTime = 6 * time.Minute

var errThrottled = errors.New("the table's capacity is used up")

// table stands in for the Live table's capacity. Until provision is called it only counts.
// A throttled call fails at once, which is harsher than the SDK, which tries three times.
type table struct {
	mu            sync.Mutex
	reads, writes capacity
	throttled     map[string]int // calls, by function
}

// capacity is a table's read or write capacity.
type capacity struct {
	used map[int64]float64 // units, by Unix minute

	perSecond float64 // 0 is no limit
	burst     float64 // how many seconds of unused capacity are kept
	balance   float64
	balanceAt time.Time
	lowest    float64 // the least share of the burst that was left
}

// take uses n units, unless the balance is spent. As on DynamoDB, one large call may overdraw it.
func (c *capacity) take(n float64) bool {
	now := time.Now()
	if c.perSecond > 0 && n > 0 {
		full := c.perSecond * (1 + c.burst)
		c.balance, c.balanceAt = min(full, c.balance+c.perSecond*now.Sub(c.balanceAt).Seconds()), now
		if c.balance <= 0 {
			return false
		}
		c.balance -= n
		c.lowest = min(c.lowest, c.balance/full)
	}
	if c.used == nil {
		c.used = map[int64]float64{}
	}
	c.used[now.Unix()/60] += n
	return true
}

// wanted returns the capacity that auto scaling asks for at the end of the minute before the given time.
func (c *capacity) wanted(at time.Time, target float64) float64 {
	minute := at.Unix() / 60
	return max(dynamo.FreeUnits, math.Ceil(min(c.used[minute-1], c.used[minute-2])/60/target))
}

func (t *table) use(function string, u units) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reads.take(u.reads) && t.writes.take(u.writes) {
		return nil
	}
	t.throttled[function]++
	return errThrottled
}

func (t *table) throttledCalls() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.throttled)
}

// wanted returns the capacity that auto scaling asks for at the given time.
func (t *table) wanted(at time.Time) units {
	t.mu.Lock()
	defer t.mu.Unlock()
	return units{t.reads.wanted(at, dynamo.ReadTarget), t.writes.wanted(at, dynamo.WriteTarget)}
}

// provision gives the table the capacity that its present load has earned, and so many seconds of burst.
func (t *table) provision(burst float64) {
	now := time.Now()
	wanted := t.wanted(now)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.throttled = map[string]int{}
	for c, perSecond := range map[*capacity]float64{&t.reads: wanted.reads, &t.writes: wanted.writes} {
		c.perSecond, c.burst, c.balance, c.balanceAt, c.lowest = perSecond, burst, perSecond*(1+burst), now, 1
	}
}

// scale raises the capacity to what auto scaling asked for long enough ago. Call it each minute.
func (t *table) scale() {
	wanted := t.wanted(time.Now().Add(2*time.Minute - scalingTime))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reads.perSecond, t.writes.perSecond = max(t.reads.perSecond, wanted.reads), max(t.writes.perSecond, wanted.writes)
}

func TestTheStandInThrottlesOnceItsBurstIsSpentAndScalesAfterSixMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := new(table)
		live.provision(300)
		var first, last int
		for second := range 600 {
			if second%60 == 0 {
				live.scale()
			}
			for range 75 {
				if live.use("test", units{writes: 1}) != nil {
					first, last = cmp.Or(first, second), second
				}
			}
			time.Sleep(time.Second)
		}
		// 50 units a second too many spend 7,500 in 150 s.
		if first != 150 || last != 359 {
			t.Errorf("it throttled from second %d to %d", first, last)
		}
	})
}
