package load

import (
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/tests/blackbox"
)

// fleet is serve on SQLite, with games that have not published yet: four for each publisher.
type fleet struct {
	*blackbox.Master
	b         *testing.B
	serve     *blackbox.Process
	direct    *master.Master // the same database, from this process
	games     []*gamesim.Game
	published int
}

func newFleet(b *testing.B, size int, flags ...string) *fleet {
	const unlimited = "1000000000"
	f := &fleet{b: b, Master: blackbox.New(b, blackbox.SQLite,
		"PUBLISH_MIN_INTERVAL=0", "LIST_RATE="+unlimited, "PUBLISH_RATE="+unlimited, "APPLICATIONS_PER_HOUR="+unlimited,
		"REQUIRE_PROOF=no", "PROBER_KEY=a-secret-for-remote-probers")}
	f.Binary = *masterBinary
	f.serve = f.Serve(flags...)
	f.direct = openDirectly(b, f.Master)

	// It must not ask for gzip by itself, since the game doesn't.
	transport := &http.Transport{TLSClientConfig: clientTLS(), DisableCompression: true}
	b.Cleanup(transport.CloseIdleConnections)
	var key protocol.SecretKey
	first := random().IntN(1000)
	for i := range size {
		if i%4 == 0 {
			key = protocol.GenerateKey()
			a := must(f.direct.Applications.Apply(b.Context(), mastertest.Admin, applications.Form{
				Name: fmt.Sprint("Publisher ", i/4), Key: key.Public(), Servers: 4,
			}))
			must(f.direct.Applications.Enrol(b.Context(), mastertest.Admin, a.ID, 0))
		}
		f.games = append(f.games, gamesim.NewGame(f.Client(key), protocol.Instance(fmt.Sprint("game-", i%4))))
		f.games[i].Client.HTTP.Transport = transport
		f.games[i].Vary(first + i)
	}
	return f
}

// openDirectly opens a master's database in this process.
func openDirectly(b *testing.B, m *blackbox.Master) *master.Master {
	settings, _, err := config.Load(m.Environ)
	db := must(sqlite.Open(b.Context(), filepath.Join(m.Dir, "master.db"), time.Now))
	b.Cleanup(func() { db.Close() })
	return master.New(master.Parts{
		Settings: must(settings, err), Key: m.Key.Public(), Store: db, Now: time.Now, Log: slog.Default(),
	})
}

// listedFleet returns a fleet whose games are all listed, with probes off.
func listedFleet(b *testing.B, size int, flags ...string) *fleet {
	f := newFleet(b, size, append(flags, "--probe", "off")...)
	f.direct.Settings.Probe = false
	f.publish(f.URL, size)
	return f
}

// publishes returns the games' next publishes, each game in its turn.
func (f *fleet) publishes(count int) [][]byte {
	requests := make([][]byte, count)
	for i := range requests {
		game := f.games[f.published%len(f.games)]
		f.published++
		requests[i] = rawRequest(must(game.Client.SignedRequest(f.b.Context(), http.MethodPut,
			"/v1/servers/"+string(game.ID()), must(protocol.Marshal(game.Next())))))
	}
	return requests
}

// publish signs count publishes, and then returns how long it takes to send them.
func (f *fleet) publish(url string, count int) time.Duration {
	requests := f.publishes(count)
	return sendAll(f.b, url, count, func(i int) []byte { return requests[i] })
}

// keepPublishing has the games publish at their usual pace, 17 a second for 512, until the benchmark ends.
func (f *fleet) keepPublishing() {
	stopped := make(chan struct{})
	f.b.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(protocol.PublishInterval * time.Second / time.Duration(len(f.games)))
		defer ticker.Stop()
		for i := 0; f.b.Context().Err() == nil; i++ {
			if _, err := f.games[i%len(f.games)].Publish(f.b.Context()); err != nil && f.b.Context().Err() == nil {
				f.b.Error(err)
			}
			<-ticker.C
		}
	}()
}

// browserGet returns a request as a browser sends it: for gzip, on a connection that is kept alive.
func (f *fleet) browserGet(target string) *http.Request {
	r := must(f.games[0].Client.Request(f.b.Context(), http.MethodGet, target, nil))
	r.Header.Set("Accept-Encoding", "gzip")
	return r
}

// gameGet returns a request as the game sends it: for no gzip, on a connection of its own.
func (f *fleet) gameGet(target string) *http.Request {
	r := must(f.games[0].Client.Request(f.b.Context(), http.MethodGet, target, nil))
	r.Close = true
	return r
}
