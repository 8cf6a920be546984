package admin

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
	"github.com/opence-serverless/master/shared/web/sessions"
)

var alex = audit.Actor{Via: audit.CommandLine, Name: "alex"}

// fixture is a master with the admin pages, which may use the store only as their AWS role allows.
type fixture struct {
	*mastertest.Master
	handler *handler
}

func start(t testing.TB, settings ...string) *fixture {
	f := &fixture{Master: mastertest.New(t, settings...)}
	f.Serve(routes.Publish, publish.New)
	f.Serve(routes.Admin, func(m *master.Master) master.Function {
		f.handler = newHandler(m)
		return master.Function{Handler: f.handler.mux}
	})
	return f
}

// listed returns a game of the operator's that is on the list, and its page.
func (f *fixture) listed(o mastertest.Operator, instance protocol.Instance) (*gamesim.Game, string) {
	f.T.Helper()
	game := o.Game(instance)
	_, err := game.Publish(f.T.Context())
	f.Check(err)
	f.Probe(true)
	return game, serverPath(servers.Ref{Publisher: o.ID, ID: game.ID()})
}

// lastEntry returns the newest entry of the audit trail.
func (f *fixture) lastEntry() audit.Entry {
	f.T.Helper()
	entries, err := audit.Search(f.T.Context(), f.Store, audit.Filter{Limit: 1})
	f.Check(err)
	return entries[0]
}

// wrote reports whether the store has been written since the spy was last drained.
func (f *fixture) wrote() bool {
	for _, call := range f.Spy.Drain() {
		if call.Method == storetest.Commit || call.Method == storetest.Add {
			return true
		}
	}
	return false
}

// newBrowser returns a browser at a public address.
func (f *fixture) newBrowser() *htmltest.Browser { return f.newBrowserAt("8.8.4.4:40000") }

// newBrowserAt returns a browser whose requests come from address. As behind
// CloudFront, the Host that the master sees is not the one that the browser used.
func (f *fixture) newBrowserAt(address string) *htmltest.Browser {
	b := htmltest.NewBrowser(f.T, htmltest.RequireNoStore(f.T, func(r *http.Request) (*http.Response, error) {
		received := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
		received.Header, received.Host, received.RemoteAddr = r.Header.Clone(), "function.test", address
		recorder := httptest.NewRecorder()
		f.Router.ServeHTTP(recorder, received)
		return recorder.Result(), nil
	}))
	b.BaseURL, b.Log = f.Settings.PublicURL, f.Logged
	b.FormHeader = http.Header{"Sec-Fetch-Site": {"same-origin"}}
	return b
}

// link returns the path and query of a new sign-in link.
func (f *fixture) link(person audit.Actor) string {
	f.T.Helper()
	link, err := sessions.New(f.Store, f.Now).NewLink(f.T.Context(), person, "https://master.test")
	f.Check(err)
	return strings.TrimPrefix(link, "https://master.test")
}

func (f *fixture) signIn(person audit.Actor) *htmltest.Browser {
	f.T.Helper()
	b := f.newBrowser()
	b.Open(f.link(person)).Submit("login").Want(http.StatusOK, "Signed in as "+person.Name)
	return b
}

// put stores a value, in place of any that the key has.
func put[T any](f *fixture, key store.Key, value T) {
	f.T.Helper()
	record, err := store.Load[T](f.T.Context(), f.Memory, key)
	f.Check(err)
	record.Value = value
	f.Check(f.Memory.Commit(f.T.Context(), record.Put()))
}
