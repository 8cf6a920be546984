package netlisttest

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// SetRealSize makes up sources of the real ones' size. It returns how many rows Table has, and how many ranges List.
func (s *Sources) SetRealSize(random *rand.Rand) (rows, cidrs int) {
	const systems, listedSystems, exits = 80_000, 1_000, 2_000
	rows, cidrs = 500_000, 50_000
	lines := func(n int, line func() string) string {
		var text strings.Builder
		for range n {
			text.WriteString(line() + "\n")
		}
		return text.String()
	}
	next := protocol.IPv4(1 << 24)
	s.Set(Table, Gzip(lines(rows, func() string {
		first := next
		next += 256 * protocol.IPv4(1+random.IntN(50))
		return fmt.Sprintf("%s\t%s\t%d\tUS\tNETWORK-%[3]d Hosting Ltd", first, next-1, 1+random.IntN(systems))
	})))
	s.Set(Systems, lines(listedSystems, func() string {
		return fmt.Sprintf("AS%d # A host", 1+random.IntN(systems))
	}))
	s.Set(List, lines(cidrs, func() string {
		return fmt.Sprintf("%s/%d", protocol.IPv4(random.Uint32()), 20+random.IntN(5))
	}))
	s.Set(Tor, lines(exits, func() string { return protocol.IPv4(random.Uint32()).String() }))
	return rows, cidrs
}
