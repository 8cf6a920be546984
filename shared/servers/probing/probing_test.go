package probing

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

func TestWitnessesAreReachableServersOfAsManyOtherPublishersAsThereAre(t *testing.T) {
	live := map[servers.Ref]*entry{}
	for _, id := range []string{"a1", "a2", "b1", "b2", "b3", "b4", "c1", "x1"} {
		ref := servers.Ref{Publisher: protocol.PublisherID(id[:1]), ID: protocol.ServerID(id)}
		live[ref] = &entry{job: Job{Ref: ref, Reachable: id != "x1"}}
	}
	pool := newWitnessPool(live, func(Job) bool { return true })
	for range 50 {
		count := map[protocol.PublisherID]int{}
		for _, witness := range pool.pick("a") {
			count[witness.Publisher]++
		}
		if len(count) != 2 || count["b"] != 2 || count["c"] != 1 {
			t.Fatalf("witnesses by publisher: %v", count)
		}
	}
}

func TestALeasedJobGoesToOtherWorkersBeforeItsOwnAgain(t *testing.T) {
	began, job := time.Unix(1_800_000_000, 0), Job{Generation: 1}
	held := lease{Worker: "holder", Began: began.Unix(), Jobs: []leasedJob{{RoundID: job.round()}}}
	table := leaseTable{leases: map[string]store.Record[lease]{"0": {Value: held}}}
	for _, c := range []struct {
		after  time.Duration
		worker protocol.Worker
		free   bool
	}{
		{LeaseDuration - time.Second, "other", false},
		{LeaseDuration, "other", true},
		{LeaseDuration, "holder", false},
		{LeaseDuration + RetryDelay, "holder", true},
	} {
		if free := len(table.notLeased([]Job{job}, c.worker, began.Add(c.after))) == 1; free != c.free {
			t.Errorf("after %s, free for %s is %t", c.after, c.worker, free)
		}
	}
}
