package upkeep_test

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
)

func TestUpkeepIndexesAndCountsALargeMasterInTwoRuns(t *testing.T) {
	t.Parallel()
	m := mastertest.New(t)
	m.AddCrowd(servers.BatchSize + 1)
	m.AddCrowdServers(servers.BatchSize + 1)
	job := m.Serve(routes.Upkeep, upkeep.New).Job
	for range 2 {
		m.Clock.Advance(time.Second)
		m.Check(job(t.Context()))
	}
	if publishers, applications := m.Indexed(); !publishers || !applications {
		t.Errorf("publishers are indexed: %t, and applications: %t", publishers, applications)
	}
	totals, err := m.Status.Totals(t.Context())
	if err != nil || totals.CountedAt != m.Now().Unix() || totals.Unlisted != servers.BatchSize+1 {
		t.Errorf("the totals are %+v (%v)", totals, err)
	}
}
