package list_test

import (
	"bytes"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestPastTheRationProcessesShareACopyThatIsTrueAndHoldsNoAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fleet = 320 // more than one part of a copy
		m := mastertest.New(t, "PROBE=off", "DB=dynamodb:test", "SCRATCH_TABLE=test-scratch", "PROVISIONED=true")
		m.Serve(routes.Publish, publish.New)
		var games []*gamesim.Game
		for range fleet / 8 {
			operator := m.Approved(8)
			for i := range 8 {
				games = append(games, operator.Game(protocol.Instance(fmt.Sprint("game-", i))))
				_, err := games[len(games)-1].Publish(t.Context())
				m.Check(err)
			}
		}
		// Waiting for a copy takes time, so these processes have a clock that moves.
		start := time.Now()
		now := func() time.Time { return m.Now().Add(time.Since(start)) }
		listedByANewProcess := func() int {
			snapshot, err := list.New(m.Memory, now, m.Settings, m.Servers).Snapshot(t.Context())
			m.Check(err)
			return len(snapshot.Entries)
		}

		m.Spy.Drain()
		for range 20 {
			if listed := listedByANewProcess(); listed != fleet {
				t.Fatalf("%d servers are listed", listed)
			}
		}
		reads := 0
		for _, call := range m.Spy.Drain() {
			if call.Method == storetest.Range {
				reads++
			}
		}
		if reads != 9 { // eight within the ration, and one for the copy
			t.Errorf("20 processes read the servers %d times", reads)
		}
		for _, it := range m.Memory.Items(store.Live) {
			if holds := bytes.Contains(it.Data, append([]byte{0x44}, m.From.AsSlice()...)); holds != (it.Kind == store.Server) {
				t.Fatalf("a %s item holds the address: %v", it.Kind.Name, holds)
			}
		}

		_, err := games[0].Close(t.Context())
		m.Check(err)
		if listed := listedByANewProcess(); listed != fleet-1 {
			t.Errorf("after a close, %d servers are listed", listed)
		}
	})
}
