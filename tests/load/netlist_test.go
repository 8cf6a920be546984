package load

import (
	"testing"

	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
)

// BenchmarkNetlist gives the small master sources of a few lines, and the large one sources of the real ones' size.
func BenchmarkNetlist(b *testing.B) {
	for on := range sizes {
		sources := netlisttest.New(b)
		if on == large {
			sources.SetRealSize(random())
		}
		m := newSampleMaster(b, on, sources.Settings()...)
		timing(b, "`build-netlist`", on, m.measure("build-netlist").whole)
		serve := m.Serve()
		game := m.Client(protocol.SecretKey{})
		timing(b, "`GET /v1/netlist`", on, median(requestsEach, func() {
			check(must(game.Get(b.Context(), "/v1/netlist")).Err())
		}))
		serve.Stop()
	}
}
