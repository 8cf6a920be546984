package servers

import (
	"net/netip"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestEachRecordIsDeletedAtItsOwnTime(t *testing.T) {
	silent, closed := stored("silent", 1, 0).Value, stored("closed", 0, 0).Value
	closed.Ended, closed.EndedBy = now.Unix(), CauseClosed
	marker := Server{Arrival: arrivalIn(0)}
	for want, server := range map[time.Duration]Server{24 * time.Hour: silent, time.Hour: closed, time.Minute: marker} {
		if got := server.deleteAt().Sub(now); got != want {
			t.Errorf("%q is deleted after %s, want %s", server.ID, got, want)
		}
	}
}

func TestAFlaggedRecordIsKeptWithoutItsAddresses(t *testing.T) {
	r := stored("hidden", 1, int64(AddressRetention.Seconds()))
	r.Value.Source = netip.MustParseAddr("8.8.4.4")
	r.Value.Listing = protocol.Listing{}.Sign(protocol.GenerateKey())
	r.Value.Target = netip.AddrPortFrom(r.Value.Source, 2302)

	write := purgeWrites(r, true, now)[0]
	var kept Server
	if err := kept.UnmarshalBinary(write.Data); err != nil {
		t.Fatal(err)
	}
	if kept.Instance != "hidden" || kept.Source.IsValid() || kept.Target.IsValid() || write.Expires != 0 {
		t.Errorf("kept %+v until %d", kept, write.Expires)
	}
}
