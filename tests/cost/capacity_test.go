//go:build full

package cost

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

var (
	fleets       = flag.String("fleets", "100", "the numbers of servers whose provisioned capacity is tried, split by commas")
	burstSeconds = flag.Float64("burst", 300, "the seconds of unused capacity that the table keeps")
)

// trial is a master in a steady state, whose table has just the capacity that its heartbeats have earned.
type trial struct {
	*deployment
	fleet []*server
}

func startTrial(t *testing.T, s setup) *trial {
	s.publishLatency = 5 * time.Millisecond
	d := deploy(t, s)
	tr := &trial{d, d.startServers(0, s.servers, heartbeatInterval)}
	time.Sleep(4 * time.Minute)
	d.table.provision(*burstSeconds)
	d.every(func() time.Duration { return time.Minute }, func() error {
		d.table.scale()
		return nil
	})
	return tr
}

// watch fetches the list every 10 s for the given time, and returns the fewest servers that it showed.
func (tr *trial) watch(duration time.Duration) int {
	fewest := len(tr.fleet)
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(10 * time.Second) {
		// The list itself holds no more than 512, so the count is the one in /metrics.
		answer, err := tr.stranger(protocol.SecretKey{}).Get(tr.ctx, "/metrics")
		tr.Check(err)
		listed := 0
		if found := listedMetric.FindSubmatch(answer.Body); found != nil {
			_, _ = fmt.Sscan(string(found[1]), &listed)
		}
		fewest = min(fewest, listed)
	}
	return fewest
}

var listedMetric = regexp.MustCompile(`(?m)^master_servers\{reachable="true"\} (\d+)$`)

// wantEveryServerListed watches the list, and checks that the table has throttled nothing.
func (tr *trial) wantEveryServerListed(duration time.Duration) {
	tr.T.Helper()
	fewest, throttled := tr.watch(duration), tr.table.throttledCalls()
	if fewest != len(tr.fleet) || len(throttled) > 0 {
		tr.T.Errorf("the list fell to %d of %d servers, and the throttled calls were %v", fewest, len(tr.fleet), throttled)
	}
	tr.stop()
	reads, writes := tr.table.reads, tr.table.writes
	tr.T.Logf("it ended with %.0f read and %.0f write units, and kept at least %.0f%% and %.0f%% of its burst",
		reads.perSecond, writes.perSecond, 100*reads.lowest, 100*writes.lowest)
}

// forEach runs a test for each of the numbers of servers, with each of the probers.
func forEach(t *testing.T, counts string, probers []proberKind, test func(*testing.T, setup)) {
	for _, servers := range parseCounts(t, counts) {
		for _, kind := range probers {
			t.Run(fmt.Sprint(servers, ",", kind), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) { test(t, setup{servers: servers, prober: kind}) })
			})
		}
	}
}

var withAndWithoutTask = []proberKind{task, noTask}

func TestAllServersMayRestartAtOnce(t *testing.T) {
	t.Parallel()
	forEach(t, *fleets, withAndWithoutTask, func(t *testing.T, s setup) {
		tr := startTrial(t, s)
		tr.startPlayers(*fetches)
		for _, server := range tr.fleet {
			server.restart <- struct{}{}
		}
		time.Sleep(10 * time.Second) // each has closed, and is off the list until it has started again
		tr.wantEveryServerListed(3 * time.Minute)
	})
}

// double starts as many servers again, within a minute. The first fleet must stay listed meanwhile.
func (tr *trial) double() {
	tr.T.Helper()
	added := tr.startServers(len(tr.fleet), len(tr.fleet), time.Minute)
	if fewest := tr.watch(70 * time.Second); fewest < len(tr.fleet) {
		tr.T.Errorf("the list fell to %d of %d servers", fewest, len(tr.fleet))
	}
	tr.fleet = slices.Concat(tr.fleet, added)
}

func TestTheFleetMayDoubleWithinAMinute(t *testing.T) {
	t.Parallel()
	forEach(t, *fleets, withAndWithoutTask, doublesWithinAMinute)
}

func doublesWithinAMinute(t *testing.T, s setup) {
	tr := startTrial(t, s)
	tr.startPlayers(*fetches)
	tr.double()
	tr.wantEveryServerListed(scalingTime + time.Minute)
}

// Each new server starts a run of the standby, and a run that read every server would use up the table's reads.
func TestAFullFleetMayDoubleWithNoTask(t *testing.T) {
	t.Parallel()
	forEach(t, "512", []proberKind{noTask}, doublesWithinAMinute)
}

// 250 servers are the most that the free capacity takes without scaling, so they have the least to spare.
func TestTheBurstLastsTheSixMinutesThatScalingTakes(t *testing.T) {
	t.Parallel()
	forEach(t, "250", withAndWithoutTask, func(t *testing.T, s setup) {
		tr := startTrial(t, s)
		tr.startPlayers(*fetches)
		before := tr.table.wanted(time.Now())
		tr.double()
		tr.wantEveryServerListed(scalingTime + time.Minute)
		if after := tr.table.writes.perSecond; before.writes > dynamo.FreeUnits+1 || after < 45 {
			t.Errorf("the write capacity went from %.0f to %.0f", before.writes, after)
		}
	})
}

func TestAFullLivelyMasterStaysUnderTheCeilingsWarning(t *testing.T) {
	t.Parallel()
	const measured = 5 * time.Minute
	h := simulate(t, setup{servers: 512, prober: task, lively: true}, 2*time.Minute, measured)
	if day := h.usage().Dollars() * 24 / measured.Hours(); day > prices.DefaultDailyCap/2 || day < 1 {
		t.Errorf("it spends $%.2f a day", day)
	}
}
