package servers

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

func arrivalIn(d time.Duration) Arrival { return Arrival(now.Add(d).UnixNano()) }

func TestAServerPublishesOnceEachIntervalInBurstsOfTwo(t *testing.T) {
	var fullAt Arrival
	for _, step := range []struct {
		second time.Duration
		want   protocol.Code
	}{{0, ""}, {0, ""}, {4, protocol.CodeRateLimited}, {5, ""}, {5, protocol.CodeRateLimited}, {60, ""}, {60, ""}} {
		next, err := spendServerBudget(fullAt, arrivalIn(step.second*time.Second), 5*time.Second)
		if protocol.CodeOf(err) != step.want {
			t.Fatalf("at second %d: got %v, want %q", step.second, err, step.want)
		}
		fullAt = max(fullAt, next)
	}
}

func TestARequestIsIgnoredAfterItselfOrALaterOne(t *testing.T) {
	req := Request{Arrival: arrivalIn(0), Nonce: protocol.NewNonce()}
	for name, c := range map[string]struct {
		last Server
		want bool
	}{
		"an earlier request":            {Server{Arrival: arrivalIn(-1)}, false},
		"itself":                        {Server{Arrival: req.Arrival, Nonce: req.Nonce}, true},
		"a later request":               {Server{Arrival: arrivalIn(1)}, true},
		"before the clock was set back": {Server{Arrival: arrivalIn(time.Hour)}, false},
	} {
		if got := req.superseded(&c.last, Arrival(now.Add(maxClockSpread).UnixNano())); got != c.want {
			t.Errorf("after %s: ignored is %t", name, got)
		}
	}
}

func TestOnlyANewerListingRenewsTheHoldAndAnOlderOneIsNotStored(t *testing.T) {
	old := stored("main", 1, 30).Value
	old.Game, old.Renewed = protocol.Listing{HostKey: hostKey, Sequence: 10}, secondsAgo(30)
	for name, c := range map[string]struct {
		game     protocol.Listing
		sequence uint32
		renewed  int64
	}{
		"older":     {protocol.Listing{HostKey: hostKey, Sequence: 9}, 10, old.Renewed},
		"the same":  {old.Game, 10, old.Renewed},
		"newer":     {protocol.Listing{HostKey: hostKey, Sequence: 11}, 11, now.Unix()},
		"restarted": {protocol.Listing{HostKey: publisherKey, Sequence: 1}, 1, now.Unix()},
	} {
		next := applyPublish(old, checkedPublish{attempt: &attempt{}, game: c.game}, now)
		if next.Game.Sequence != c.sequence || next.Renewed != c.renewed || next.Updated != now.Unix() {
			t.Errorf("%s: sequence %d, renewed %d, updated %d", name, next.Game.Sequence, next.Renewed, next.Updated)
		}
	}
}
