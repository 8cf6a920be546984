package publish_test

import (
	"context"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestASteadyHeartbeatIsTwoWriteUnitsInTwoRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fixture{mastertest.New(t), t}
		f.Serve(routes.Publish, publish.New)
		f.From = netip.MustParseAddr("2606:4700:1111:2222:3333:4444:5555:6666")
		game := f.Approved(1000).Game(protocol.Instance(strings.Repeat("i", 32)))
		game.Change(func(l *protocol.Listing) {
			l.Flags |= protocol.FlagPassword
			l.Name, l.Map, l.Gametype = strings.Repeat("n", 32), strings.Repeat("m", 32), strings.Repeat("g", 24)
		})
		largest := func() {
			p := game.Next()
			p.Variant, p.Build, p.Region, p.Serial = strings.Repeat(
				`"`,
				63,
			), strings.Repeat(
				`"`,
				63,
			), strings.Repeat(
				"r",
				16,
			), 1<<53
			p.Address = netip.AddrPortFrom(f.From, math.MaxUint16)
			f.send("", game, p)
		}
		largest()
		f.Check(f.Servers.ApplyResult(t.Context(), f.live()[0].Round(), servers.ProbeResult{Symptom: servers.OtherAddress}))
		f.wait(30)

		// Each call takes a second of the bubble's time, so the total counts round trips.
		var mu sync.Mutex
		var writes []store.Write
		f.Spy.Drain()
		f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			writes = slices.Concat(writes, call.Writes)
			return proceed()
		})
		start := time.Now()
		largest()
		if trips, calls := time.Since(start)/time.Second, f.Spy.Drain(); trips != 2 || len(calls) != 3 || len(writes) != 2 {
			t.Errorf("%d round trips, %d writes, in the calls %+v", trips, len(writes), calls)
		}
		for _, write := range writes {
			if write.Kind == store.Server {
				write.Data = withEveryMark(t, write.Data)
			}
			const longerPublisherID = 16 // as a peer's may be
			if size := dynamo.BilledBytes(write.Item) + longerPublisherID; size > 1024 {
				t.Errorf("a %s item is %d bytes, which is two write units", write.Kind.Name, size)
			}
		}
		if log := f.Logged.String(); log != "" {
			t.Errorf("healthy requests logged %q", log)
		}
	})
}

// withEveryMark returns a server's record with all that troubles and moderation can add to it.
func withEveryMark(t *testing.T, data []byte) []byte {
	var s servers.Server
	if err := s.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	s.Churn = servers.Churn{
		HostKeys: slices.Repeat([]uint32{math.MaxUint32}, 3), KeyReturnedAt: s.Updated, Moves: 3, MovedAt: s.Updated,
	}
	s.PastCut, s.Inherits, s.BreaksRules = s.Updated, "0123456789abcdef", math.MaxInt32
	data, err := s.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return data
}
