package publish_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

var admin = mastertest.Admin

// fixture is a master with the publish function, and no limit that a test hasn't asked for.
type fixture struct {
	*mastertest.Master
	t *testing.T
}

func newFixture(t *testing.T, settings ...string) fixture {
	t.Parallel()
	return newSerialFixture(t, settings...)
}

// newSerialFixture is for a test that can't be parallel, as in a synctest bubble.
func newSerialFixture(t *testing.T, settings ...string) fixture {
	m := mastertest.New(t, append([]string{"PUBLISH_MIN_INTERVAL=0", "PUBLISH_RATE=100000"}, settings...)...)
	m.Serve(routes.Publish, publish.New)
	return fixture{m, t}
}

func (f fixture) wait(seconds int) { f.Clock.Advance(time.Duration(seconds) * time.Second) }

// send sends a publish with the game's key, and ends the test unless it gets the code.
func (f fixture) send(want protocol.Code, game *gamesim.Game, p protocol.Publish) protocol.PublishAnswer {
	f.t.Helper()
	p.Instance = game.Instance
	answer, err := game.Client.Publish(f.t.Context(), p)
	f.Want(want, err)
	return answer
}

func (f fixture) publish(want protocol.Code, game *gamesim.Game) protocol.PublishAnswer {
	f.t.Helper()
	return f.send(want, game, game.Next())
}

func (f fixture) close(game *gamesim.Game) {
	f.t.Helper()
	f.send("", game, protocol.Publish{Protocol: 1, Closed: true})
}

func (f fixture) delete(want protocol.Code, key protocol.SecretKey, id protocol.ServerID) {
	f.t.Helper()
	answer, err := f.Client(key).Signed(f.t.Context(), http.MethodDelete, "/v1/servers/"+string(id), nil)
	f.Check(err)
	f.Want(want, answer.Err())
}

// start returns a game of the operator's that has published and been probed.
func (f fixture) start(o mastertest.Operator, instance protocol.Instance) *gamesim.Game {
	f.t.Helper()
	game := o.Game(instance)
	f.publish("", game)
	f.Probe(true)
	return game
}

// secondKey returns the operator with a new key of the same publisher.
func (f fixture) secondKey(o mastertest.Operator) mastertest.Operator {
	f.t.Helper()
	o.Key = protocol.GenerateKey()
	f.wantChanged(f.Registry.AddKey(f.t.Context(), admin, o.ID, o.Key.Public()))
	return o
}

func (f fixture) wantChanged(outcome audit.Outcome, err error) {
	f.t.Helper()
	f.Check(err)
	if !outcome.Changed {
		f.t.Fatalf("nothing changed: %s", outcome.Summary)
	}
}

func (f fixture) hide(game *gamesim.Game, hidden bool) {
	f.t.Helper()
	if hidden {
		f.wantChanged(f.Servers.Hide(f.t.Context(), admin, f.Ref(game.ID()), "", 0))
	} else {
		f.wantChanged(f.Servers.Unhide(f.t.Context(), admin, f.Ref(game.ID())))
	}
}

func (f fixture) live() []servers.Server {
	f.t.Helper()
	live, err := f.Servers.Live(f.t.Context())
	f.Check(err)
	return live
}

func (f fixture) wantLive(games ...*gamesim.Game) {
	f.t.Helper()
	var ids []protocol.ServerID
	for _, server := range f.live() {
		ids = append(ids, server.ID)
	}
	f.wantExactly("live", ids, games)
}

func (f fixture) wantListed(games ...*gamesim.Game) {
	f.t.Helper()
	var ids []protocol.ServerID
	for _, entry := range f.Listed() {
		ids = append(ids, entry.ID)
	}
	f.wantExactly("listed", ids, games)
}

func (f fixture) wantExactly(state string, got []protocol.ServerID, games []*gamesim.Game) {
	f.t.Helper()
	var want []protocol.ServerID
	for _, game := range games {
		want = append(want, game.ID())
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.t.Fatalf("%s: %v, want %v", state, got, want)
	}
}

// count returns how many items of a kind there are.
func (f fixture) count(kind store.Kind) int {
	f.t.Helper()
	items, err := f.Memory.Range(f.t.Context(), store.Query{Kind: kind})
	f.Check(err)
	return len(items)
}

// writesServer matches the commit of a heartbeat, an admission or a close.
func writesServer(call storetest.Call) bool {
	return call.Method == storetest.Commit && call.Touches(store.Server)
}
