package servers

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

const thisMaster protocol.KeyID = "0123456789abcdef"

var (
	now          = time.Unix(1_800_000_000, 0)
	publisherKey = protocol.GenerateKey().Public()
	hostKey      = protocol.GenerateKey().Public()
)

func secondsAgo(n int64) int64 { return now.Unix() - n }

// newServers returns servers with no store, for the rules that need none.
func newServers(settings config.Settings) *Servers {
	clock, log := func() time.Time { return now }, slog.New(slog.DiscardHandler)
	return New(nil, clock, log, &settings, registry.New(nil, clock, log, &settings, thisMaster))
}

func publisherThatIs(status protocol.Status) registry.Publisher {
	return registry.Publisher{
		Words: []registry.Word{{Source: thisMaster, Status: status}},
		Keys:  []registry.Key{{PublicKey: publisherKey, Words: []registry.Word{{Source: thisMaster, Status: protocol.Active}}}},
	}
}

// stored returns the record of a server whose id and instance are name, and which last published age seconds ago.
func stored(name string, slot, age int64) record {
	server := Server{
		Ref: Ref{Publisher: "p_ours", ID: protocol.ServerID(name)}, Instance: protocol.Instance(name), Key: publisherKey,
		Listing: []byte("listing"), Slot: slot, Updated: secondsAgo(age), Arrival: Arrival(secondsAgo(age) * 1e9),
	}
	return record{Item: store.Item{Key: server.Ref.Key(), Version: "read"}, Value: server}
}

func newAdmission(quota int, siblings ...record) *admission {
	return &admission{
		now:      now,
		quota:    quota,
		own:      stored("new", 0, 0),
		siblings: siblings,
		changes:  map[store.Key]store.Write{},
	}
}

func (a *admission) check(t *testing.T, err error, code protocol.Code, changed ...string) {
	t.Helper()
	var got []string
	for key := range maps.Keys(a.changes) {
		got = append(got, key.Sort[len("p_ours/"):])
	}
	slices.Sort(got)
	if protocol.CodeOf(err) != code || !slices.Equal(got, changed) {
		t.Errorf("got %v and changes to %v, want %q and changes to %v", err, got, code, changed)
	}
}

func TestOnlyLiveServersFillTheQuota(t *testing.T) {
	for name, c := range map[string]struct {
		siblings []record
		code     protocol.Code
		changed  []string
	}{
		"room":         {siblings: []record{stored("a", 1, 0)}},
		"full":         {siblings: []record{stored("a", 1, 0), stored("b", 2, 90)}, code: protocol.CodeQuotaExceeded},
		"closed":       {siblings: []record{stored("a", 1, 0), stored("b", 0, 0)}},
		"expired":      {siblings: []record{stored("a", 1, 0), stored("b", 2, 91)}, changed: []string{"b"}},
		"oldest first": {siblings: []record{stored("a", 1, 100), stored("b", 2, 200)}, changed: []string{"b"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAdmission(2, c.siblings...)
			a.check(t, a.takeSlot(), c.code, c.changed...)
		})
	}
}

func TestServersAdmittedFirstStayWhenTheQuotaFalls(t *testing.T) {
	first, second := stored("first", 1, 0), stored("second", 2, 0)
	a := newAdmission(1, second)
	a.own, a.old = first, first.Value
	a.check(t, a.takeSlot(), "")

	a = newAdmission(1, first)
	a.own, a.old = second, second.Value
	a.check(t, a.takeSlot(), protocol.CodeQuotaExceeded)
}

func TestAnInstanceIsFreeOnceItsServerHasExpired(t *testing.T) {
	a := newAdmission(4, stored("main", 1, 90))
	a.own.Value.Instance = "main"
	a.check(t, a.takeInstance(), protocol.CodeInstanceTaken)

	a.siblings = []record{stored("main", 1, 91)}
	a.check(t, a.takeInstance(), "", "main")
}

func TestAHostKeyIsTakenOnlyFromACopyOrFromOneThatMayNotHoldIt(t *testing.T) {
	const heldSequence = 10
	for name, c := range map[string]struct {
		renewedAgo int64
		sequence   uint32
		status     protocol.Status
		hidden     bool
		taken      bool
	}{
		"renewed within the TTL":         {renewedAgo: 90, sequence: 11, status: protocol.Approved},
		"a copy, against a newer one":    {renewedAgo: 91, sequence: 11, status: protocol.Approved, taken: true},
		"a copy, against the same one":   {renewedAgo: 91, sequence: 10, status: protocol.Approved},
		"held by a suspended publisher":  {sequence: 1, status: protocol.Suspended, taken: true},
		"held by a server that's hidden": {sequence: 1, status: protocol.Approved, hidden: true, taken: true},
	} {
		t.Run(name, func(t *testing.T) {
			holder := stored("holder", 1, 0)
			holder.Value.Game = protocol.Listing{HostKey: hostKey, Sequence: heldSequence}
			holder.Value.Renewed = secondsAgo(c.renewedAgo)
			a := newAdmission(4)
			a.own.Value.Game = protocol.Listing{HostKey: hostKey, Sequence: c.sequence}
			a.rival, a.rivalRecords = publisherThatIs(c.status), []record{holder}
			a.rival.Flags = map[protocol.ServerID]registry.Flags{"holder": {Hidden: c.hidden}}

			if err := a.takeHostKey(newServers(config.Settings{}).registry); c.taken {
				a.check(t, err, "", "holder")
			} else {
				a.check(t, err, protocol.CodeListingTaken)
			}
		})
	}
}

func TestTheSameListingUnderAnotherInstanceDoesNotRenewTheHold(t *testing.T) {
	sibling := stored("old", 0, 0)
	sibling.Value.Game, sibling.Value.Renewed = protocol.Listing{HostKey: hostKey, Sequence: 10}, secondsAgo(80)
	for sequence, want := range map[uint32]int64{9: secondsAgo(80), 10: secondsAgo(80), 11: now.Unix()} {
		a := newAdmission(4, sibling)
		a.own.Value.Game, a.own.Value.Renewed = protocol.Listing{HostKey: hostKey, Sequence: sequence}, now.Unix()
		a.check(t, a.takeHostKey(nil), "")
		if a.own.Value.Renewed != want {
			t.Errorf("sequence %d: renewed at %d, want %d", sequence, a.own.Value.Renewed, want)
		}
	}
}

func TestANewRecordPastTheLimitDropsTheOldestThatIsNotFlagged(t *testing.T) {
	var siblings []record
	flags := map[protocol.ServerID]registry.Flags{}
	for i := range int64(1 + SpareRecords) {
		siblings = append(siblings, stored(fmt.Sprint(i), 0, 1000-i))
		flags[siblings[i].Value.ID] = registry.Flags{Hidden: true}
	}
	a := newAdmission(1, siblings...)
	a.publisher.Value.Flags = flags
	a.check(t, a.dropOldRecords(), protocol.CodeTooManyInstances)

	delete(flags, "3")
	delete(flags, "7")
	a.check(t, a.dropOldRecords(), "", "3")
}
