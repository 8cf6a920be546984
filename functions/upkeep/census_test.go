package upkeep_test

import (
	"fmt"
	"testing"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

func TestUpkeepCountsPublishersThatAreTooManyForARequest(t *testing.T) {
	m := mastertest.New(t)
	first, err := m.Registry.Publisher(t.Context(), m.Approved(0).ID)
	m.Check(err)
	for i := range 100 {
		first.ID = protocol.PublisherID(fmt.Sprint("p_", i))
		record := store.Absent[registry.Publisher](registry.PublisherKey(first.ID))
		record.Value = first
		m.Check(m.Store.Commit(t.Context(), record.Put()))
	}
	m.Check(m.Serve(routes.Upkeep, upkeep.New).Job(t.Context()))
	if counts, err := m.Registry.CountPublishers(t.Context()); err != nil || counts[protocol.Approved] != 101 {
		t.Errorf("counted %v, %v", counts, err)
	}
}
