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

// world is a master with the publish function, and no limit that a test hasn't asked for.
type world struct {
	*mastertest.Master
	t *testing.T
}

func newWorld(t *testing.T, settings ...string) world {
	t.Parallel()
	m := mastertest.New(t, append([]string{"PUBLISH_MIN_INTERVAL=0", "PUBLISH_RATE=100000"}, settings...)...)
	m.Serve(routes.Publish, publish.New)
	return world{m, t}
}

func (w world) wait(seconds int) { w.Clock.Advance(time.Duration(seconds) * time.Second) }

// send sends a publish with the game's key, and ends the test unless it gets the code.
func (w world) send(want protocol.Code, game *gamesim.Game, p protocol.Publish) protocol.PublishAnswer {
	w.t.Helper()
	p.Instance = game.Instance
	answer, err := game.Client.Publish(w.t.Context(), p)
	w.Want(want, err)
	return answer
}

func (w world) publish(want protocol.Code, game *gamesim.Game) protocol.PublishAnswer {
	w.t.Helper()
	return w.send(want, game, game.Next())
}

func (w world) close(game *gamesim.Game) {
	w.t.Helper()
	w.send("", game, protocol.Publish{Protocol: 1, Closed: true})
}

func (w world) delete(want protocol.Code, key protocol.SecretKey, id protocol.ServerID) {
	w.t.Helper()
	answer, err := w.Client(key).Signed(w.t.Context(), http.MethodDelete, "/v1/servers/"+string(id), nil)
	w.Check(err)
	w.Want(want, answer.Err())
}

// start returns a game of the operator's that has published and been probed.
func (w world) start(o mastertest.Operator, instance protocol.Instance) *gamesim.Game {
	w.t.Helper()
	game := o.Game(instance)
	w.publish("", game)
	w.Probe(true)
	return game
}

// secondKey returns the operator with a new key of the same publisher.
func (w world) secondKey(o mastertest.Operator) mastertest.Operator {
	w.t.Helper()
	o.Key = protocol.GenerateKey()
	w.did(w.Registry.AddKey(w.t.Context(), admin, o.ID, o.Key.Public()))
	return o
}

func (w world) did(outcome audit.Outcome, err error) {
	w.t.Helper()
	if w.Check(err); !outcome.Changed {
		w.t.Fatalf("nothing changed: %s", outcome.Summary)
	}
}

func (w world) hide(game *gamesim.Game, hidden bool) {
	w.t.Helper()
	w.did(w.Servers.SetHidden(w.t.Context(), admin, w.Ref(game.ID()), hidden, ""))
}

func (w world) live() []servers.Server {
	w.t.Helper()
	live, err := w.Servers.Live(w.t.Context())
	w.Check(err)
	return live
}

func (w world) wantLive(games ...*gamesim.Game) {
	w.t.Helper()
	var ids []protocol.ServerID
	for _, server := range w.live() {
		ids = append(ids, server.ID)
	}
	w.wantExactly("live", ids, games)
}

func (w world) wantListed(games ...*gamesim.Game) {
	w.t.Helper()
	var ids []protocol.ServerID
	for _, entry := range w.Listed() {
		ids = append(ids, entry.ID)
	}
	w.wantExactly("listed", ids, games)
}

func (w world) wantExactly(state string, got []protocol.ServerID, games []*gamesim.Game) {
	w.t.Helper()
	var want []protocol.ServerID
	for _, game := range games {
		want = append(want, game.ID())
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("%s: %v, want %v", state, got, want)
	}
}

// count returns how many items of a kind there are.
func (w world) count(kind store.Kind) int {
	w.t.Helper()
	items, err := w.Memory.Range(w.t.Context(), store.Query{Kind: kind})
	w.Check(err)
	return len(items)
}

// writesServer matches the commit of a heartbeat, an admission or a close.
func writesServer(call storetest.Call) bool {
	return call.Method == storetest.Commit && call.Touches(store.Server)
}
