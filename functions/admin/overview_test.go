package admin

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

const noAlerts = "Nothing needs attention"

func (f *fixture) beat(name string, every time.Duration, trouble string) {
	f.Check(health.Beat(f.T.Context(), f.Store, f.Now(), name, every, trouble))
}

// healthy returns a master whose prober and jobs will stay fresh for hours, and a signed-in browser.
func healthy(t *testing.T, settings ...string) (*fixture, *htmltest.Browser) {
	f := start(t, settings...)
	f.beat(health.Prober, time.Hour, "")
	for _, row := range routes.All() {
		f.beat(row.Name, time.Hour, "")
	}
	b := f.signIn(alex)
	b.Open(home).Want(http.StatusOK, noAlerts)
	return f, b
}

func TestTheOverviewCountsWhatIsListedAndWhatIsNot(t *testing.T) {
	f, b := healthy(t)
	o := f.Approved(0)
	f.listed(o, "empty")
	busy := o.Game("busy")
	busy.Change(func(l *protocol.Listing) { l.Players = 11 })
	_, err := busy.Publish(t.Context())
	f.Check(err)
	b.Open(home).Want(http.StatusOK, "Servers listed 1 Live but unlisted 1 Players 0 Publishers on the list 1")
	f.Probe(true)
	b.Open(home).Want(http.StatusOK, "Servers listed 2 Live but unlisted 0 Players 11 Publishers on the list 1")
}

func TestTheOverviewShowsASilentProberAndAFailingJob(t *testing.T) {
	f, b := healthy(t)
	f.beat(health.Prober, 30*time.Second, "")
	f.beat(routes.Upkeep.Name, time.Hour, "its last run failed")
	f.Clock.Advance(2 * time.Minute)
	b.Open(home).Want(http.StatusOK, "The prober is silent No new server is listed",
		"The upkeep job is in trouble Its last run failed").Lacks(noAlerts)
	f.beat(health.Prober+"/home", time.Minute, "")
	b.Open(home).Want(http.StatusOK, "Another prober is working").Lacks("No new server")
}

func TestTheOverviewShowsNotificationsOnlyOnceTheyAreStuck(t *testing.T) {
	f, b := healthy(t)
	f.Check(f.Store.Commit(t.Context(), outbox.Queue(f.Now(), outbox.Notice{
		Failure: outbox.Failure{Tries: 1, Trouble: "Discord is down"},
	})))
	b.Open(home).Want(http.StatusOK, noAlerts)
	f.Clock.Advance(5 * time.Minute)
	b.Open(home).Want(http.StatusOK, "1 notification stuck on the way to Discord Discord is down")
}

func TestTheOverviewLeadsToAFailingPeer(t *testing.T) {
	peer := protocol.GenerateKey().Public()
	f, b := healthy(t, "PEERS=https://peer.test "+peer.String())
	put(f, store.PeerStatus.Key(string(peer.ID())), peers.History{
		LastError: "it answered not_a_peer", FailingSince: f.Now().
				Unix(), Refused: []peers.Refusal{{Publisher: "p_odd", Reason: "no keys"}},
	})
	b.Open(home).Follow("Peer peer.test is failing").
		Want(http.StatusOK, "not_a_peer", "p_odd no keys", "https://master.test "+f.Key.String())
}

func TestASectionThatFailsHidesNoOtherAlert(t *testing.T) {
	f, b := healthy(t, "PEERS=https://peer.test "+protocol.GenerateKey().Public().String())
	f.Apply(protocol.GenerateKey(), registry.Contact{})
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if call.Touches(store.PeerStatus) {
			return storetest.ErrInjected
		}
		return proceed()
	})
	b.Open(home).Want(http.StatusOK, "Peers could not be checked", "1 application to decide")
}
