package load

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/tests/blackbox"
)

// contents says how much a sample master holds. It has about as many audit entries as links.
type contents struct{ servers, publishers, links int }

var contentsOf = [sizes]contents{
	small: {servers: 20, publishers: 10, links: 100},
	large: {servers: 5000, publishers: 10_000, links: 100_000},
}

const (
	serversEach = 4 // of the first publishers; the others run none
	day         = 24 * time.Hour
	year        = 365 * day
)

// sampleSettings turn off probes, and every limit that a benchmark would reach.
var sampleSettings = []string{
	"PROBE=off", "PUBLISH_MIN_INTERVAL=0", "REQUIRE_PROOF=no",
	"LIST_RATE=1000000000", "PUBLISH_RATE=1000000000", "APPLICATIONS_PER_HOUR=1000000000",
}

// sample is a made-up registry. It is built once for each size, and each benchmark gets a copy.
type sample struct {
	contents   contents
	key        protocol.SecretKey
	publishers []samplePublisher
	pending    []applications.Application
	players    []players.Player
	database   []byte
}

type samplePublisher struct {
	id   protocol.PublisherID
	name string
	key  protocol.SecretKey
}

var samples [sizes]*sample

// sampleMaster is a folder with a copy of a sample, in which commands and serve can run.
type sampleMaster struct {
	*blackbox.Master
	*sample
	serve *blackbox.Process // set by start
	games []*gamesim.Game   // set by start
}

// newSampleMaster returns a master of the given size, which is not running and has no live servers yet.
func newSampleMaster(b *testing.B, on size, settings ...string) *sampleMaster {
	if samples[on] == nil {
		samples[on] = buildSample(b, on)
	}
	m := &sampleMaster{sample: samples[on]}
	m.Master = blackbox.New(b, blackbox.SQLite, slices.Concat(sampleSettings, []string{"DB=master.db"}, settings)...)
	m.Key, m.Binary = m.key, *masterBinary
	check(os.WriteFile(filepath.Join(m.Dir, "master.key"), []byte(m.key.KeyFile()), 0o600))
	check(os.WriteFile(filepath.Join(m.Dir, "master.db"), m.database, 0o600))
	return m
}

// start starts serve, and has every game publish. They stay live for protocol.TTL seconds: see publishAll.
func (m *sampleMaster) start() *sampleMaster {
	m.serve, m.games = m.Serve(), nil
	for i := range m.contents.servers {
		game := gamesim.NewGame(m.Client(m.publishers[i/serversEach].key), instanceOf(i))
		game.Vary(i)
		m.games = append(m.games, game)
	}
	m.publishAll()
	return m
}

// publishAll has every game publish once.
func (m *sampleMaster) publishAll() {
	const senders = 16
	var sending errgroup.Group
	sending.SetLimit(senders)
	for games := range slices.Chunk(m.games, serversEach) { // one publisher's admissions would conflict
		sending.Go(func() (err error) {
			for i := 0; i < len(games) && err == nil; i++ {
				_, err = games[i].Publish(m.T.Context())
			}
			return err
		})
	}
	check(sending.Wait())
}

func instanceOf(server int) protocol.Instance {
	return protocol.Instance(fmt.Sprint("game-", server%serversEach))
}

// sampleBuilder fills a store in memory through the master's own operations, on a clock that it sets.
type sampleBuilder struct {
	*sample
	master *master.Master
	random *rand.Rand
	bytes  *rand.ChaCha8
	now    time.Time
}

func buildSample(b *testing.B, on size) *sample {
	var chachaSeed [32]byte
	binary.LittleEndian.PutUint64(chachaSeed[:], *seed)
	s := &sampleBuilder{sample: &sample{contents: contentsOf[on]}, bytes: rand.NewChaCha8(chachaSeed)}
	s.random, s.key = rand.New(s.bytes), s.newKey()

	var environ []string
	for _, pair := range sampleSettings {
		environ = append(environ, config.Prefix+pair)
	}
	settings, _, err := config.Load(environ)
	now := func() time.Time { return s.now }
	memory := storetest.NewMemory(now)
	s.master = master.New(master.Parts{
		Settings: must(settings, err), Key: s.key.Public(), Store: memory, Now: now, Log: slog.Default(),
	})

	ctx, end := b.Context(), time.Now()
	check(registry.Bind(ctx, memory, s.key.Public()))
	s.spread(end.Add(-year), end, s.contents.publishers, func(i int) { s.addPublisher(ctx, i) })
	s.spread(end.Add(-players.Retention/2), end, s.contents.links, func(i int) { s.addLink(ctx, i) })
	s.spread(end.Add(-day), end, 10+s.contents.publishers/100, func(int) {
		s.pending = append(s.pending, s.apply(ctx, s.newKey()))
	})
	s.now = end
	s.addHistory(ctx)
	s.buildIndexes(ctx)
	entries := slices.DeleteFunc(memory.Items(store.Live), func(it store.Item) bool { return it.Kind != store.Index })
	s.database = asDatabase(b, append(memory.Items(store.Registry), entries...))
	return s.sample
}

// spread calls add count times, evenly over a period.
func (s *sampleBuilder) spread(from, until time.Time, count int, add func(i int)) {
	for i := range count {
		s.now = from.Add(until.Sub(from) / time.Duration(count) * time.Duration(i))
		add(i)
	}
}

func (s *sampleBuilder) newKey() protocol.SecretKey {
	var keySeed [32]byte
	must(s.bytes.Read(keySeed[:]))
	return protocol.NewSecretKey(keySeed)
}

func (s *sampleBuilder) newWord() string {
	const consonants, vowels = "bcdfghklmnprstvz", "aeiou"
	var word []byte
	for range 3 + s.random.IntN(2) {
		word = append(word, consonants[s.random.IntN(len(consonants))], vowels[s.random.IntN(len(vowels))])
	}
	return strings.ToUpper(string(word[:1])) + string(word[1:])
}

func (s *sampleBuilder) newDiscordID() protocol.DiscordID {
	return protocol.DiscordID(1e17 + s.random.Uint64N(9e17))
}

func (s *sampleBuilder) apply(ctx context.Context, key protocol.SecretKey) applications.Application {
	return must(s.master.Applications.Apply(ctx, mastertest.Admin, applications.Form{
		Name: s.newWord() + " " + s.newWord(), Key: key.Public(), Servers: serversEach, Region: "eu",
		Contact: registry.Contact{DiscordID: s.newDiscordID().String(), DiscordName: s.newWord()},
	}))
}

// addPublisher approves a publisher. Of those that run no servers, one in 50 is then suspended.
func (s *sampleBuilder) addPublisher(ctx context.Context, i int) {
	key := s.newKey()
	a := must(s.master.Applications.Enrol(ctx, mastertest.Admin, s.apply(ctx, key).ID, 0)).Application
	s.publishers = append(s.publishers, samplePublisher{id: a.Publisher, name: a.Name, key: key})
	if i*serversEach >= s.contents.servers && s.random.IntN(50) == 0 {
		must(s.master.Registry.Suspend(ctx, mastertest.Admin, a.Publisher, "Fake player counts", 0))
	}
}

// addLink links a player. An admin adds most, so that the audit trail reaches its size.
func (s *sampleBuilder) addLink(ctx context.Context, i int) {
	var key protocol.PublicKey
	for key.Weak() { // any point will do, and is quicker to find than a key pair
		must(s.bytes.Read(key[:]))
	}
	player := players.Player{ID: s.newDiscordID(), Name: s.newWord()}
	s.players = append(s.players, player)
	if entriesOfPublishers := 2 * s.contents.publishers; i < entriesOfPublishers {
		check(s.master.Players().Link(ctx, player, key))
	} else {
		must(s.master.Players().Add(ctx, mastertest.Admin, player, key))
	}
}

// addHistory makes up a year for as many servers as the list holds.
func (s *sampleBuilder) addHistory(ctx context.Context) {
	past := make([]history.SimulatedServer, min(s.contents.servers, protocol.MaxListEntries))
	for i := range past {
		p := s.publishers[i/serversEach]
		past[i] = history.SimulatedServer{
			Publisher: p.id, Key: p.key.Public(), Instance: instanceOf(i), Name: s.newWord(), Region: "eu", NetworkVersion: 39,
		}
	}
	check(history.Simulate(ctx, s.master.History, past, year, *seed))
}

// buildIndexes does what upkeep would have done in a master's first hour.
func (s *sampleBuilder) buildIndexes(ctx context.Context) {
	for range 12 {
		check(s.master.Registry.RefreshIndex(ctx))
		check(s.master.Applications.RefreshIndex(ctx))
	}
}

// asDatabase returns the bytes of a SQLite database that holds the items.
func asDatabase(b *testing.B, items []store.Item) []byte {
	path := filepath.Join(b.TempDir(), "master.db")
	db := must(sqlite.Open(b.Context(), path, time.Now))
	var commits errgroup.Group
	commits.SetLimit(64) // which then share a transaction
	for some := range slices.Chunk(items, store.MaxWrites) {
		writes := make([]store.Write, len(some))
		for i, it := range some {
			writes[i] = store.Write{Item: it, Op: store.OpPut}
		}
		commits.Go(func() error { return db.Commit(b.Context(), writes...) })
	}
	check(commits.Wait())
	check(db.Close())
	return must(os.ReadFile(path))
}
