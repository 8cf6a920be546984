//go:build full

package cost

import (
	cryptorand "crypto/rand"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

// floodInstances is how many instances of each function a flood keeps warm. Each rereads the list for itself.
const floodInstances = 12

func flooded(s setup) setup {
	s.everyRoute, s.instances = true, map[string]int{}
	for _, row := range routes.All() {
		s.instances[row.Name] = floodInstances
	}
	return s
}

// floodRequest is one kind of request in a flood. Each comes from a new address, so that no limit by address helps.
type floodRequest struct {
	method, target string
	needs          string // as in docs/routes.md
}

// forged reports whether the request gets a made-up key's signature, and made-up cookies.
func (f floodRequest) forged() bool { return f.needs != "" && f.needs != "nothing" }

func (tr *trial) send(f floodRequest) (client.Answer, error) {
	c, target := tr.stranger(protocol.SecretKey{}), f.target
	build := c.Request
	if f.forged() {
		c.Key, build = protocol.GenerateKey(), c.SignedRequest
		if purpose, found := playerRoutes[target]; found {
			target += "?" + purpose.Sign(c.Key, tr.Key.ID(), time.Now().Unix()).Query()
		}
	}
	// A query that is never the same gets past every cache of whole pages.
	separator := "?"
	if strings.Contains(target, "?") {
		separator = "&"
	}
	r, err := build(tr.ctx, f.method, target+separator+"token="+cryptorand.Text(), nil)
	if err != nil {
		return client.Answer{}, err
	}
	if f.forged() {
		for _, name := range []string{"opence_admin_" + string(tr.Key.ID()), "__Host-opence-player"} {
			r.AddCookie(&http.Cookie{Name: name, Value: cryptorand.Text()})
		}
	}
	return c.Do(r)
}

var playerRoutes = map[string]protocol.Purpose{"/link": protocol.ToLink, "/v1/pass": protocol.ToGetPass}

var (
	documentedRoute = regexp.MustCompile("(?m)^\\| ([A-Z]+) \\| `(.*?)` \\| \\w+ \\| (.*?) \\|")
	staticFile      = regexp.MustCompile(`/static/[^"]+`)
)

// publicRequests returns a request for each route of docs/routes.md, which a test in cli holds to the handlers.
// It fails if a path of the route table has none, or if one that anyone may ask for finds nothing.
func (tr *trial) publicRequests() (requests []floodRequest) {
	tr.T.Helper()
	page, err := os.ReadFile("../../docs/routes.md")
	tr.Check(err)
	played, err := tr.History.Games(tr.ctx, history.GameQuery{Limit: 1})
	tr.Check(err)
	home, err := tr.send(floodRequest{method: http.MethodGet, target: "/"})
	tr.Check(err)
	game := played.Games[0]
	examples := strings.NewReplacer(
		"/v1/servers/{id}", "/v1/servers/"+string(tr.Listed()[0].ID), "servers/{id}", "servers/"+string(game.Server),
		"games/{id}", "games/"+string(game.ID), "publishers/{id}", "publishers/"+string(game.Publisher.ID),
		"/static/{hash}/{name}", string(staticFile.Find(home.Body)))
	for _, row := range documentedRoute.FindAllStringSubmatch(string(page), -1) {
		request := floodRequest{method: row[1], target: examples.Replace(row[2]), needs: row[3]}
		requests = append(requests, request)
		answer, err := tr.send(request)
		tr.Check(err)
		// This master has no netlist, and a made-up player has no pass.
		if answer.Status == http.StatusNotFound && request.target != "/v1/netlist" && request.target != "/v1/pass" {
			tr.T.Errorf("%s %s finds nothing, so a flood of it shows little", request.method, request.target)
		}
	}
	if missed := pathsWithout(requests); len(missed) > 0 {
		tr.T.Fatalf("the flood leaves out %v: add those routes to docs/routes.md", missed)
	}
	return requests
}

// pathsWithout returns the route table's patterns to which none of the requests would be routed.
func pathsWithout(requests []floodRequest) (patterns []string) {
	var paths []routes.Path
	for _, row := range routes.All() {
		paths = append(paths, row.Paths...)
	}
	slices.SortFunc(paths, routes.Precedence)
	reached := map[int]bool{}
	for _, request := range requests {
		reached[slices.IndexFunc(paths, func(p routes.Path) bool { return p.Matches(request.target) })] = true
	}
	for i, p := range paths {
		if !reached[i] {
			patterns = append(patterns, p.Pattern)
		}
	}
	return patterns
}

func TestAPathThatTheFloodLeavesOutIsNoticed(t *testing.T) {
	t.Parallel()
	missed := pathsWithout([]floodRequest{{target: "/stats/rankings"}, {target: "/v1/stats"}})
	if slices.Contains(missed, "/stats*") || !slices.Contains(missed, "/servers/*") || !slices.Contains(missed, "/v1/*") {
		t.Errorf("it missed %v", missed)
	}
}

// flood sends each request once in each interval, until the trial stops.
func (tr *trial) flood(requests []floodRequest, interval time.Duration) {
	for _, request := range requests {
		tr.every(func() time.Duration { return interval }, func() error {
			_, err := tr.send(request)
			return err
		})
	}
}

func (tr *trial) floodRoutes() { tr.flood(tr.publicRequests(), time.Second/2) }

// floodKeys sends 50 signed requests a second, with the keys of applicants and of suspended and revoked publishers.
func (tr *trial) floodKeys() {
	var keys []protocol.SecretKey
	for range 4 {
		applicant, suspended, revoked := protocol.GenerateKey(), tr.Approved(0), tr.Approved(0)
		tr.Apply(applicant, registry.Contact{})
		_, err := tr.Registry.Suspend(tr.ctx, mastertest.Admin, suspended.ID, "flooding", 0)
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
	t.Parallel()
	forEach(t, *fleets, []proberKind{task}, func(t *testing.T, s setup) {
		tr := startTrial(t, flooded(s))
		tr.floodRoutes()
		tr.floodKeys()
		tr.wantEveryServerListed(scalingTime + time.Minute)
	})
}

// These show that the floods above are large enough to matter. They get less burst, only to end sooner.
func TestWithoutRationingEitherFloodThrottlesHeartbeats(t *testing.T) {
	t.Parallel()
	for name, flood := range map[string]func(*trial){"routes": (*trial).floodRoutes, "keys": (*trial).floodKeys} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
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

// A flood may be any size, so even one read for each request, or for each instance, would be too much.
func TestNoPublicRouteUsesTheTableBeyondItsRation(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, flooded(setup{servers: 20, prober: task}))
		tr := &trial{d, d.startServers(0, d.servers, time.Second)}
		time.Sleep(2 * time.Minute) // so that history knows them
		requests := tr.publicRequests()
		d.usage.take()
		tr.flood(requests, time.Second/2)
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

// Heartbeats read the registry, and its table stops at max_reads. With the instances that make deploy reserves, Lambda
// takes 1,000 requests a second for publish, and 1,300 for the others. So once the rations are spent, a request may
// read one unit at most, and a made-up key none.
func TestAFloodCannotUseUpTheRegistrysReads(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, setup{servers: 4, prober: task, everyRoute: true})
		tr := &trial{d, d.startServers(0, d.servers, time.Second)}
		time.Sleep(2*time.Minute + 10*time.Second)
		requests := tr.publicRequests()
		// As if other instances had spent history's ration.
		_, err := ratelimit.NewBudget(d.Store, time.Now, store.Rate, "history").Take(tr.ctx, 1e6, 0)
		tr.Check(err)
		// unitsOf sends a request so many times, and returns what each read.
		unitsOf := func(request floodRequest, times int) (units float64) {
			d.usage.take()
			for range times {
				_, err := tr.send(request)
				tr.Check(err)
			}
			for _, m := range d.usage.take() {
				units += m.registryReads
			}
			return units / float64(times)
		}
		for _, request := range requests {
			// First the instance uses up what it may read on its own account.
			allowed, warmUp := 1.0, 50
			if request.needs == "signature" {
				allowed, warmUp = 0, 125
			}
			unitsOf(request, warmUp)
			if units := unitsOf(request, 10); units > allowed {
				t.Errorf("%s %s reads %.1f units of the registry", request.method, request.target, units)
			}
		}
		time.Sleep(time.Minute)
		answer, err := tr.send(floodRequest{method: http.MethodGet, target: "/v1/games"})
		if err != nil || answer.Err() != nil {
			t.Errorf("in the next minute, history answers %v (%v)", answer.Err(), err)
		}
	})
}
