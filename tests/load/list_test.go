package load

import (
	"fmt"
	"testing"
)

func BenchmarkListAsTheGameFetchesIt(b *testing.B) {
	f := listedFleet(b, 512)
	f.keepPublishing()
	atLeast(b, "The 512-entry list as the game fetches it", f.getAgainstBare(f.gameGet("/v1/servers"), 2000), 0.95)
}

func BenchmarkListOverTLS(b *testing.B) {
	f := listedFleet(b, 512, tlsFlags(b)...)
	f.keepPublishing()
	atLeast(b, "The same over TLS", f.getAgainstBare(f.gameGet("/v1/servers"), 500), 0.95)
}

func BenchmarkGzippedList(b *testing.B) {
	f := listedFleet(b, 512)
	f.keepPublishing()
	share := f.getAgainstBare(f.browserGet("/v1/servers"), 10000)
	atLeast(b, "The gzipped list on kept-alive connections", share, 0.8)
}

func BenchmarkFloodOfSearches(b *testing.B) {
	f := listedFleet(b, 512)
	f.keepPublishing()
	// One in 16 finds much of the list, so its body is large.
	common := []rune("aeilnorst 1234567890")
	flood := func(from, count int) float64 {
		sendAll(b, f.URL, count, func(i int) []byte {
			if i%16 == 0 {
				return rawRequest(f.browserGet(fmt.Sprintf("/v1/servers?q=%%%02x", common[i/16%len(common)])))
			}
			return rawRequest(f.browserGet(fmt.Sprint("/v1/servers?q=", from+i)))
		})
		return peakMB(f.serve)
	}
	early, late := flood(0, 5000), flood(5000, 45000)
	b.Logf("%.1f MB after 5,000 searches", early)
	atMost(b, "`serve` at 512 servers, after 50,000 different searches", late, 64, "MB")
}
