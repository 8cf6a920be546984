// Package mastertest runs a master in a test's own process, on a store in
// memory and a clock that the test moves. Its requests touch no socket, so they
// may come from any address.
package mastertest

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

// Admin is the actor of a test's decisions.
var Admin = audit.Actor{Via: audit.CommandLine, Name: "admin"}

// Master is a master under test.
type Master struct {
	*master.Master
	T      testing.TB
	Clock  *storetest.Clock
	Memory *storetest.Memory
	Spy    *storetest.Spy // between the master and Memory
	Router *api.Router
	Logged *Log
	// From is where new clients' requests come from.
	From netip.Addr
}

// New returns a master with the given settings, each as NAME=value without MASTER_.
func New(t testing.TB, settings ...string) *Master {
	t.Helper()
	clock := new(storetest.Clock)
	key := protocol.GenerateKey()
	return build(t, clock, storetest.NewMemory(clock.Now), &key, config.Folder(t.TempDir()), settings)
}

// Twin returns another process of the same master, with its own settings and no functions.
func (m *Master) Twin(settings ...string) *Master {
	m.T.Helper()
	return build(m.T, m.Clock, m.Memory, m.Secret, m.Vault, settings)
}

func build(
	t testing.TB, clock *storetest.Clock, memory *storetest.Memory, key *protocol.SecretKey,
	vault config.Vault, pairs []string,
) *Master {
	t.Helper()
	// No STUN servers, since the default ones are on the internet.
	environ := []string{"MASTER_STUN_SERVERS=", "MASTER_PUBLIC_URL=https://master.test"}
	for _, pair := range pairs {
		environ = append(environ, config.Prefix+pair)
	}
	settings, unknown, err := config.Load(environ)
	if err != nil || len(unknown) > 0 {
		t.Fatalf("bad settings: %v %v", err, unknown)
	}
	m := &Master{
		T: t, Clock: clock, Memory: memory, Spy: storetest.NewSpy(memory), Logged: new(Log),
		From: netip.MustParseAddr("8.8.4.4"),
	}
	m.Master = master.New(master.Parts{
		Settings: settings, Key: key.Public(), Secret: key, Store: m.Spy, Vault: vault, Now: clock.Now,
		Log: master.NewLog(m.Logged, settings),
	})
	m.Router = api.NewRouter(m.Web)
	return m
}

// Serve adds a function, which fails the test if it touches a kind of item or a secret that its row doesn't allow.
func (m *Master) Serve(row routes.Function, build func(*master.Master) master.Function) master.Function {
	parts := m.Parts
	parts.Store, parts.Vault = m.Confined(row.Name, row.Access), confinedVault{m.Vault, m.T, row}
	if !slices.Contains(row.Secrets, config.Key) {
		// As on AWS, a signature must then ask the vault, and rate counters have a secret of their own.
		parts.Secret, parts.RateSecret = nil, cmp.Or(m.RateSecret, m.Secret.KeyFile())
	}
	f := build(master.New(parts))
	if f.Handler != nil {
		m.Router.Add(row, f.Handler)
	}
	return f
}

// Client returns a client that signs with key, and calls from m.From.
func (m *Master) Client(key protocol.SecretKey) *client.Client {
	c := client.New(protocol.Master{URL: m.Settings.PublicURL, Key: m.Key}, key)
	c.Now, c.HTTP.Transport = m.Clock.Now, transport{m.Router, m.From}
	return c
}

type transport struct {
	handler http.Handler
	from    netip.Addr
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	received := httptest.NewRequestWithContext(r.Context(), r.Method, r.URL.String(), r.Body)
	received.Header, received.ContentLength = r.Header.Clone(), r.ContentLength
	received.RemoteAddr = netip.AddrPortFrom(t.from, 40000).String()
	recorder := httptest.NewRecorder()
	t.handler.ServeHTTP(recorder, received)
	return recorder.Result(), nil
}

// Operator is a publisher, with its first key.
type Operator struct {
	ID  protocol.PublisherID
	Key protocol.SecretKey
	m   *Master
}

// Apply files a proven application for key.
func (m *Master) Apply(key protocol.SecretKey, contact registry.Contact) applications.Application {
	m.T.Helper()
	nonce, err := m.Applications.Challenge(m.T.Context(), contact.DiscordID)
	m.Check(err)
	a, err := m.Applications.Apply(m.T.Context(), Admin, applications.Form{
		Name: "Servers of " + string(key.Public().ID()), Key: key.Public(), Servers: 1, Contact: contact,
		Proof: applications.Prove(key, nonce),
	})
	m.Check(err)
	return a
}

// Approved returns a new publisher with the given quota, or with 0, the default.
func (m *Master) Approved(quota int) Operator {
	m.T.Helper()
	key := protocol.GenerateKey()
	verdict, err := m.Applications.Enrol(m.T.Context(), Admin, m.Apply(key, registry.Contact{}).ID, quota)
	m.Check(err)
	return Operator{verdict.Application.Publisher, key, m}
}

// Game returns a game of the operator's, which has not published yet.
func (o Operator) Game(instance protocol.Instance) *gamesim.Game {
	return gamesim.NewGame(o.m.Client(o.Key), instance)
}

// Probe settles every probe that is due, as answered or not.
func (m *Master) Probe(answered bool) {
	m.T.Helper()
	live, err := m.Servers.Live(m.T.Context())
	m.Check(err)
	for i := range live {
		if live[i].ProbeDue(m.Now()) {
			m.Check(m.Servers.ApplyResult(m.T.Context(), live[i].Round(), servers.ProbeResult{Answered: answered}))
		}
	}
}

// Listed returns the entries of the list as it is now.
func (m *Master) Listed() []protocol.Entry {
	m.T.Helper()
	snapshot, err := m.List.Snapshot(m.T.Context())
	m.Check(err)
	return snapshot.Entries
}

// Check ends the test if err is not nil.
func (m *Master) Check(err error) {
	m.T.Helper()
	m.Want("", err)
}

// Want ends the test unless err has the given code, or with "", is nil.
func (m *Master) Want(code protocol.Code, err error) {
	m.T.Helper()
	if got := protocol.CodeOf(err); got != code {
		m.T.Fatalf("got %s (%v), want %s\n%s", cmp.Or(got, "success"), err, cmp.Or(code, "success"), m.Logged)
	}
}

// Holds reports whether text is anywhere in the store, expired items included.
func (m *Master) Holds(text string) bool {
	for _, it := range append(m.Memory.Items(store.Registry), m.Memory.Items(store.Live)...) {
		if strings.Contains(it.Partition()+"\n"+it.Sort, text) || bytes.Contains(it.Data, []byte(text)) {
			return true
		}
	}
	return false
}

// Log is a log that a test can read.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Ref returns the name of the server with the given id.
func (m *Master) Ref(id protocol.ServerID) servers.Ref {
	m.T.Helper()
	ref, err := m.Servers.Find(m.T.Context(), id)
	m.Check(err)
	return ref
}

// Confined returns the master's store as a role sees it: touching a kind of
// item that access doesn't allow fails the test.
func (m *Master) Confined(role string, access routes.Access) store.Store {
	confined := storetest.NewSpy(m.Spy)
	confined.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		for i, key := range call.Keys {
			writes := call.Method == storetest.Add || call.Method == storetest.Commit && call.Writes[i].Op != store.OpCheck
			if !slices.Contains(access.Writes, key.Kind) && (writes || !slices.Contains(access.Reads, key.Kind)) {
				m.T.Errorf("the role of %s does not allow a %s of a %s item", role, call.Method, key.Kind.Name)
			}
			// IAM may judge each write by the keys of the whole transaction.
			writesBeside := func(w store.Write) bool { return w.Op != store.OpCheck && w.Kind.Table == key.Kind.Table }
			if !slices.Contains(access.Writes, key.Kind) && slices.ContainsFunc(call.Writes, writesBeside) {
				m.T.Errorf("the role of %s may be refused a commit that checks a %s item, which it can't write, "+
					"and writes to the same table", role, key.Kind.Name)
			}
		}
		confined.Drain()
		return proceed()
	})
	return confined
}

// confinedVault fails the test of a function that uses a secret as its role on AWS could not.
type confinedVault struct {
	vault config.Vault
	t     testing.TB
	row   routes.Function
}

func (v confinedVault) Get(ctx context.Context, name config.Name) (string, error) {
	if name != config.PublicURL && !slices.Contains(v.row.Secrets, name) { // every role reads the URL
		v.t.Errorf("the role of %s does not allow reading %s", v.row.Name, name)
	}
	return v.vault.Get(ctx, name)
}

func (v confinedVault) Put(ctx context.Context, name config.Name, value string) error {
	v.t.Errorf("the role of %s does not allow storing %s", v.row.Name, name)
	return v.vault.Put(ctx, name, value)
}
