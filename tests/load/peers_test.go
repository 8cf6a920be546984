package load

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/tests/blackbox"
)

// BenchmarkPeering has a new, empty master fetch all of a sample master's publishers.
func BenchmarkPeering(b *testing.B) {
	for on := range sizes {
		newcomer := blackbox.New(b, blackbox.SQLite)
		m := newSampleMaster(b, on, "PEERS=http://127.0.0.1:1 "+newcomer.Key.Public().String())
		serve := m.Serve()
		asNewcomer := m.Client(newcomer.Key)
		asNewcomer.MaxBytes = peers.MaxAnswerBytes
		timing(b, "`GET /v1/publishers?since=0`", on, median(requestsEach, func() {
			check(must(asNewcomer.Signed(b.Context(), http.MethodGet, "/v1/publishers?since=0", nil)).Err())
		}))

		newcomer.Binary = m.Binary
		newcomer.Set("PEERS=" + m.Line().String())
		direct, start := openDirectly(b, newcomer), time.Now()
		fetching := newcomer.Serve()
		waitUntil(b, func() bool {
			status := must(peers.Statuses(b.Context(), direct.Store, direct.Settings, newcomer.Key.Public().ID()))[0]
			if status.LastError != "" {
				b.Fatal(status.LastError)
			}
			return status.State() == "ok"
		})
		timing(b, "A new peer, from its start until it has every publisher", on, time.Since(start))
		if got := len(must(direct.Registry.Publishers(b.Context()))); got != len(m.publishers) {
			b.Fatalf("it has %d of %d publishers", got, len(m.publishers))
		}
		fetching.Stop()
		serve.Stop()
	}
}
