//go:build full

package cost

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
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

// floodInstances is how many instances of each function a flood keeps warm. Each rereads the list for itself.
const floodInstances = 12

func flooded(s setup) setup {
	s.instances = map[string]int{}
	for _, row := range routes.All() {
		s.instances[row.Name] = floodInstances
	}
	return s
}

// floodRoutes calls each documented route twice a second, from ever new addresses, so that no limit by address helps.
func (tr *trial) floodRoutes() {
	page, err := os.ReadFile("../../docs/routes.md")
	tr.Check(err)
	rows := regexp.MustCompile("(?m)^\\| ([A-Z]+) \\| `(.*?)`").FindAllStringSubmatch(string(page), -1)
	if len(rows) < 30 {
		tr.T.Fatalf("docs/routes.md has only %d routes", len(rows))
	}
	listed := tr.Listed()[0]
	examples := strings.NewReplacer("servers/{id}", "servers/"+string(listed.ID), "{id}", string(listed.Publisher.ID))
	for _, row := range rows {
		tr.every(func() time.Duration { return time.Second / 2 }, func() error {
			c := tr.stranger(protocol.SecretKey{})
			r, err := c.Request(tr.ctx, row[1], examples.Replace(row[2]), nil)
			if err == nil {
				_, err = c.Do(r)
			}
			return err
		})
	}
}

// floodKeys sends 50 signed requests a second, with the keys of applicants and of suspended and revoked publishers.
func (tr *trial) floodKeys() {
	var keys []protocol.SecretKey
	for range 4 {
		applicant, suspended, revoked := protocol.GenerateKey(), tr.Approved(0), tr.Approved(0)
		tr.Apply(applicant, registry.Contact{})
		_, err := tr.Registry.Suspend(tr.ctx, mastertest.Admin, suspended.ID, "flooding")
		tr.Check(err)
		_, err = tr.Registry.RevokeKey(tr.ctx, mastertest.Admin, revoked.Key.Public().ID(), "stolen")
		tr.Check(err)
		keys = append(keys, applicant, suspended.Key, revoked.Key)
	}
	for _, key := range keys {
		server := "/v1/servers/" + string(gamesim.NewGame(tr.stranger(key), "flood").ID())
		for _, route := range [][2]string{
			{http.MethodPut, server}, {http.MethodDelete, server}, {http.MethodGet, "/v1/me"}, {http.MethodPost, "/v1/keys"},
		} {
			tr.every(func() time.Duration { return 960 * time.Millisecond }, func() error {
				_, err := tr.stranger(key).Signed(tr.ctx, route[0], route[1], nil)
				return err
			})
		}
	}
}

func TestAFloodOnEveryPublicRouteThrottlesNothing(t *testing.T) {
	forEach(t, *fleets, []proberKind{task}, func(t *testing.T, s setup) {
		tr := startTrial(t, flooded(s))
		tr.floodRoutes()
		tr.floodKeys()
		tr.wantEveryServerListed(scalingTime + time.Minute)
	})
}

// These show that the floods above are large enough to matter. They get less burst, only to end sooner.
func TestWithoutRationingEitherFloodThrottlesHeartbeats(t *testing.T) {
	for name, flood := range map[string]func(*trial){"routes": (*trial).floodRoutes, "keys": (*trial).floodKeys} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := startTrial(t, flooded(setup{servers: 100, prober: task, onDemand: true}))
				tr.table.provision(30)
				flood(tr)
				time.Sleep(scalingTime / 10)
				if throttled := tr.table.throttledCalls(); throttled[routes.Publish.Name] == 0 {
					t.Errorf("the throttled calls were %v", throttled)
				}
			})
		})
	}
}

func TestAllServersMayRestartAtOnce(t *testing.T) {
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
	forEach(t, *fleets, withAndWithoutTask, func(t *testing.T, s setup) {
		tr := startTrial(t, s)
		tr.startPlayers(*fetches)
		tr.double()
		tr.wantEveryServerListed(scalingTime + time.Minute)
	})
}

// 250 servers are the most that the free capacity takes without scaling, so they have the least to spare.
func TestTheBurstLastsTheSixMinutesThatScalingTakes(t *testing.T) {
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
	const measured = 5 * time.Minute
	h := simulate(t, setup{servers: 512, prober: task, lively: true}, 2*time.Minute, measured)
	if day := h.usage().Dollars() * 24 / measured.Hours(); day > prices.DefaultDailyCap/2 || day < 1 {
		t.Errorf("it spends $%.2f a day", day)
	}
}

// A flood may be any size, so even one read for each request, or for each instance, would be too much.
func TestNoPublicRouteUsesTheTableBeyondItsRation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, flooded(setup{servers: 20, prober: task}))
		tr := &trial{d, d.startServers(0, d.servers, time.Second)}
		time.Sleep(2 * time.Minute) // so that history knows them
		d.usage.take()
		tr.floodRoutes()
		time.Sleep(20 * time.Second)
		for function, m := range d.usage.take() {
			// The prober polls, servers publish, and the probers' status is renewed once.
			allowed := map[string]float64{"prober": 50, routes.Publish.Name: 21, routes.Probes.Name: 1}[function]
			if m.partialReads > allowed || m.live.writes > 2*allowed {
				t.Errorf("%s wrote %.0f units, and made %.0f reads of its own", function, m.live.writes, m.partialReads)
			}
		}
	})
}
