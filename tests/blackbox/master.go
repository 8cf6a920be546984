package blackbox

import (
	"errors"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// Backend is a store that a master can run on.
type Backend string

// The back ends. DynamoDB is minidyn, in the test's process.
const (
	SQLite   Backend = "sqlite"
	DynamoDB Backend = "dynamodb"
)

// OnEachBackend runs test once on each, side by side.
func OnEachBackend(t *testing.T, test func(*testing.T, Backend)) {
	t.Parallel()
	for _, backend := range []Backend{SQLite, DynamoDB} {
		t.Run(string(backend), func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

// Master is a master's folder and settings.
type Master struct {
	T       testing.TB
	Dir     string
	Environ []string
	Key     protocol.SecretKey
	// Binary is the program to run, if not one built from the source.
	Binary string
	// Flags come before every command's arguments.
	Flags []string
	// URL is that of the newest Serve.
	URL string
}

// New sets a master up, without starting it. Each setting is NAME=value, without MASTER_.
// It has an empty database, unless the settings name a key or a database of their own.
func New(t testing.TB, backend Backend, settings ...string) *Master {
	t.Helper()
	m := &Master{T: t, Dir: t.TempDir(), Key: protocol.GenerateKey()}
	if err := config.WriteKeyFile(filepath.Join(m.Dir, "master.key"), m.Key); err != nil {
		t.Fatal(err)
	}
	m.Set("LISTEN=127.0.0.1:0", "PROBE_LISTEN=127.0.0.1:0", "LIST_RATE=100000", "PUBLISH_RATE=100000")
	if backend == DynamoDB {
		m.Environ = append(m.Environ, dynamotest.Environ(dynamotest.Start(t))...)
		m.Set("DB=" + dynamotest.DB)
		m.Must("create-tables")
	}
	m.Set(settings...)
	ownFiles := func(pair string) bool { return strings.HasPrefix(pair, "KEY=") || strings.HasPrefix(pair, "DB=") }
	if backend == SQLite && !slices.ContainsFunc(settings, ownFiles) {
		m.makeDatabase()
	}
	return m
}

// makeDatabase leaves the database as the first start of serve would.
func (m *Master) makeDatabase() {
	db, err := sqlite.Open(m.T.Context(), filepath.Join(m.Dir, "master.db"), time.Now)
	if err == nil {
		err = errors.Join(registry.Bind(m.T.Context(), db, m.Key.Public()), db.Close())
	}
	if err != nil {
		m.T.Fatal(err)
	}
}

// Set changes settings, for the processes that start from now on.
func (m *Master) Set(settings ...string) {
	for _, pair := range settings {
		m.Environ = append(m.Environ, config.Prefix+pair)
	}
}

func (m *Master) binary() string {
	if m.Binary != "" {
		return m.Binary
	}
	return Build(m.T, MasterBinary)
}

// Start starts a command of opence-master.
func (m *Master) Start(args ...string) *Process {
	m.T.Helper()
	return Start(m.T, m.Dir, m.Environ, m.binary(), slices.Concat(m.Flags, args)...)
}

// Serve starts serve, and waits until it accepts requests.
func (m *Master) Serve(flags ...string) *Process {
	m.T.Helper()
	p := m.Start(slices.Concat([]string{"serve"}, flags)...)
	m.URL = p.Await(`listening on (\S+)\n`)
	return p
}

// Run runs a command of opence-master to its end.
func (m *Master) Run(args ...string) Result {
	m.T.Helper()
	return m.RunWithInput("", args...)
}

// RunWithInput is Run with text on the command's standard input.
func (m *Master) RunWithInput(input string, args ...string) Result {
	m.T.Helper()
	cmd := command(m.Dir, m.Environ, m.binary(), slices.Concat(m.Flags, args))
	cmd.Stdin = strings.NewReader(input)
	return run(m.T, cmd)
}

// Must runs a command that must succeed, and returns its output.
func (m *Master) Must(args ...string) string {
	m.T.Helper()
	result := m.Run(args...)
	if result.Code != 0 {
		m.T.Fatalf("%v exited %d: %s", args, result.Code, result.Stderr)
	}
	return result.Stdout
}

// Find runs a command that must print a match of pattern, and returns its last group.
func (m *Master) Find(pattern string, args ...string) string {
	m.T.Helper()
	output := m.Must(args...)
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	if match == nil {
		m.T.Fatalf("%v printed %q, want a match of %s", args, output, pattern)
	}
	return match[len(match)-1]
}

// Line returns the master's line of masters.txt.
func (m *Master) Line() protocol.Master { return protocol.Master{URL: m.URL, Key: m.Key.Public()} }

// Client returns a client of the master that signs with key.
func (m *Master) Client(key protocol.SecretKey) *client.Client { return client.New(m.Line(), key) }

// Apply files a proven application for key, and returns its id.
func (m *Master) Apply(key protocol.SecretKey) string {
	m.T.Helper()
	proof := applications.Prove(key, m.Find(`^(opence-apply-\d+-[0-9a-f]{16})\n$`, "challenge"))
	return m.Find(`^application (a_[a-z2-7]{16}): key `+string(key.Public().ID())+`, pending, proof of key true`,
		"add-application", "--display-name", "Test servers", "--public-key", key.Public().String(),
		"--proof-nonce", proof.Nonce, "--proof-signature", proof.Signature)
}

// Approve approves an application, and returns the publisher's id.
func (m *Master) Approve(application string, flags ...string) string {
	m.T.Helper()
	return m.Find(`^approved `+application+`: publisher (p_[a-z2-7]{16})\b`,
		slices.Concat([]string{"approve", application}, flags)...)
}

// Publisher returns a new publisher's id and key.
func (m *Master) Publisher(approveFlags ...string) (string, protocol.SecretKey) {
	m.T.Helper()
	key := protocol.GenerateKey()
	return m.Approve(m.Apply(key), approveFlags...), key
}

// Game returns a game that answers probes on loopback, and has not published yet.
func Game(t testing.TB, c *client.Client, instance protocol.Instance) *gamesim.Game {
	t.Helper()
	game := gamesim.NewGame(c, instance)
	socket, err := game.Listen(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return game
}

// Listed returns the ids in a master's verified list.
func Listed(t testing.TB, c *client.Client) []protocol.ServerID {
	t.Helper()
	list, skipped, err := c.List(t.Context(), nil)
	if err != nil || skipped > 0 {
		t.Fatalf("the list: %v, with %d bad entries", err, skipped)
	}
	ids := make([]protocol.ServerID, len(list.Servers))
	for i, entry := range list.Servers {
		ids[i] = entry.ID
	}
	return ids
}

// AwaitListed waits until the game is in its master's list.
func AwaitListed(t testing.TB, game *gamesim.Game) {
	t.Helper()
	Eventually(t, string(game.Instance)+" is listed", func() bool {
		return slices.Contains(Listed(t, game.Client), game.ID())
	})
}
