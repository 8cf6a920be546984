//go:build full

package cost

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/history"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// The bills cover an hour, and history stores its samples every four. So this runs its job alone, for a whole
// block, near the end of a month, when its items are largest. Every server's players change each minute, and
// its map every 16. It counts all units as on demand, and no free tier.
func TestHistoryCostsLittle(t *testing.T) {
	t.Parallel()
	for count, goal := range map[int]float64{20: 0.25, 512: 2} {
		m := mastertest.New(t, "PROBE=off")
		m.Clock.Advance(time.Date(2025, time.October, 30, 12, 0, 0, 0, time.UTC).Sub(m.Now()))
		fleet := newPlayedFleet(m, count)
		meters, parts := newUsage(), m.Parts
		parts.Store = metered{Store: m.Memory, usage: meters, table: new(table), name: routes.History.Name}
		process := master.New(parts)
		job := process.Monitor.Track(routes.History.Name, routes.History.Schedule.Every, history.New(process).Job)

		const warmUp, measured = 1, 4 * 60
		for minute := range warmUp + measured + 2 { // the block is stored 2 minutes after its end
			fleet.play(minute)
			m.Check(job(t.Context()))
			if minute%5 == 0 { // as upkeep does
				m.Check(process.History.PurgeSamples(t.Context()))
			}
			m.Spy.Drain()
			m.Clock.Advance(time.Minute)
		}
		m.Clock.Advance(48 * time.Hour) // when the block's samples are deleted
		m.Check(process.History.PurgeSamples(t.Context()))
		meters.count(routes.History.Name, func(m *meter) { m.invocations = measured })
		used := hour{setup: setup{onDemand: true}, meters: meters.take()}.usageOf(routes.History)
		month := used.Dollars() * prices.HoursAMonth / 4
		t.Logf("history of %d servers: $%.2f a month, for %.0f read and %.0f write units in 4 hours",
			count, month, used.ReadUnits, used.WriteUnits)
		if month > goal || used.WriteUnits < float64(2*measured+2*count) {
			t.Errorf("the goal is $%.2f, for at least two writes a minute and two a server", goal)
		}
	}
}

// playedFleet is servers with a month's history, whose records the test rewrites in place of heartbeats.
type playedFleet struct {
	*mastertest.Master
	records []store.Record[servers.Server]
}

func newPlayedFleet(m *mastertest.Master, count int) *playedFleet {
	m.Serve(routes.Publish, publish.New)
	fleet := &playedFleet{Master: m}
	for n, operator := range m.SimulateHistory(count, 30*24*time.Hour) {
		m.From = netip.AddrFrom4([4]byte{8, 1, byte(n >> 8), byte(n)})
		game := operator.Game(protocol.Instance(fmt.Sprint("sim-", n)))
		game.Vary(n)
		_, err := game.Publish(m.T.Context())
		m.Check(err)
		ref := servers.Ref{Publisher: operator.ID, ID: game.ID()}
		record, err := store.Load[servers.Server](m.T.Context(), m.Memory, ref.Key())
		m.Check(err)
		fleet.records = append(fleet.records, record)
	}
	return fleet
}

func (f *playedFleet) play(minute int) {
	host := protocol.GenerateKey() // the list doesn't check a stored listing's signature
	maps := []string{"bloodgulch", "sidewinder", "hangemhigh", "beavercreek", "damnation"}
	random := rand.New(rand.NewPCG(1, uint64(minute)))
	for n := range f.records {
		record := &f.records[n]
		game := &record.Value.Game
		if (minute+n)%16 == 0 {
			game.Map, game.Flags = maps[random.IntN(len(maps))], game.Flags|protocol.FlagInProgress
			record.Value.Listing = game.Sign(host)
			copy(record.Value.Listing[hostKeyOffset:], game.HostKey[:])
		}
		record.Value.Listing[hostKeyOffset+len(game.HostKey)+len(game.Token)] = byte(1 + random.IntN(16))
		record.Value.Updated = f.Now().Unix()
		write := record.Put()
		f.Check(f.Memory.Commit(f.T.Context(), write))
		record.Version = write.Version
	}
}

// hostKeyOffset is where a listing's host key starts. Its token and its number of players follow.
const hostKeyOffset = 14
