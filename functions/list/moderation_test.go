package list

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

func TestImpossibleNumbersKeepTheirPlaceInTheSignedListButAreTheFirstToBeCut(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(600)
	overfull, honest, twin := o.Game("overfull"), o.Game("real"), o.Game("twin")
	twin.Host = honest.Host
	w.start(overfull, func(l *protocol.Listing) { l.Players = 255 })
	w.start(honest, func(l *protocol.Listing) { l.Players = 15 })
	w.start(twin, func(l *protocol.Listing) { l.Players = 16 })
	wantFirst := func(length int, want ...protocol.ServerID) {
		t.Helper()
		got, _, err := w.player.List(t.Context(), nil)
		w.Check(err)
		var ids []protocol.ServerID
		for _, e := range got.Servers {
			if e.Players > 0 {
				ids = append(ids, e.ID)
			}
		}
		if len(got.Servers) != length || !slices.Equal(ids, want) || got.Servers[0].ID != want[0] {
			t.Errorf("%d entries, of which %v have players; want %d, and %v", len(got.Servers), ids, length, want)
		}
	}
	addEmpty := func(i int) { w.start(o.Game(protocol.Instance(fmt.Sprint("empty-", i))), func(*protocol.Listing) {}) }
	for i := range 509 {
		addEmpty(i)
	}
	wantFirst(512, overfull.ID(), twin.ID(), honest.ID())
	addEmpty(509)
	wantFirst(512, overfull.ID(), honest.ID())
	addEmpty(510)
	wantFirst(512, honest.ID())
	addEmpty(511)
	wantFirst(512, honest.ID())
}

func TestAPublisherWhoseNameIsBlockedHasNoCard(t *testing.T) {
	w := newWorld(t)
	p, err := w.Registry.Publisher(t.Context(), w.Approved(0).ID)
	w.Check(err)
	card := "/v1/publishers/" + string(p.ID)
	w.Check(w.get(card).Err())
	_, err = w.Servers.AddRules(t.Context(), mastertest.Admin, []namerules.Rule{{Words: p.Name}})
	w.Check(err)
	w.Want(protocol.CodeNotFound, w.get(card).Err())
}

// BenchmarkRebuildUnderNameRules times the only step of a list request that meets the rules.
func BenchmarkRebuildUnderNameRules(b *testing.B) {
	for _, count := range []int{0, 5000} {
		b.Run(fmt.Sprint(count, " rules"), func(b *testing.B) {
			m := mastertest.New(b, "PROBE=false", "PUBLISH_RATE=100000")
			m.Serve(routes.Publish, publish.New)
			o := m.Approved(protocol.MaxListEntries)
			for i := range protocol.MaxListEntries {
				game := o.Game(protocol.Instance(fmt.Sprint("sim-", i)))
				game.Vary(i)
				_, err := game.Publish(b.Context())
				m.Check(err)
			}
			_, err := m.Servers.AddRules(b.Context(), mastertest.Admin, randomRules(count))
			m.Check(err)
			for b.Loop() {
				store.ListChanges.Bump(b.Context(), m.Memory, m.Log)
				snapshot, err := m.List.Snapshot(b.Context())
				if err != nil || len(snapshot.Entries) != protocol.MaxListEntries || len(snapshot.Rules.Rules) != count {
					b.Fatal("the list or the rules are not whole", err)
				}
				m.Spy.Drain()
			}
		})
	}
}

func randomRules(count int) []namerules.Rule {
	random, rules := rand.New(rand.NewPCG(1, 2)), make([]namerules.Rule, count)
	for i := range rules {
		for range 6 + random.IntN(5) {
			rules[i].Words += string(rune('a' + random.IntN(26)))
		}
	}
	return rules
}
