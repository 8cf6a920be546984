package mastertest

import (
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// CrowdID returns the id of a publisher that AddCrowd adds.
func CrowdID(i int) protocol.PublisherID { return protocol.PublisherID(fmt.Sprintf("p_crowd%05d", i)) }

// AddCrowd stores so many approved publishers, named "Crowd 00000" and so on, each with its application. It is
// quick, because they have no keys and no audit entries. So call it before BuildIndexes.
func (m *Master) AddCrowd(count int) {
	m.T.Helper()
	now := m.Now().Unix()
	for i := range count {
		id, name := CrowdID(i), fmt.Sprintf("Crowd %05d", i)
		publisher := store.Absent[registry.Publisher](registry.PublisherKey(id))
		publisher.Value = registry.Publisher{
			ID: id, Name: name, Origin: m.Key.ID(), Words: []registry.Word{{Source: m.Key.ID(), Status: protocol.Approved}},
		}
		application := store.Absent[applications.Application](store.Application.Key(fmt.Sprintf("a_crowd%05d", i)))
		application.Value = applications.Application{
			ApplicationSummary: registry.ApplicationSummary{
				ID: protocol.ApplicationID(application.Sort), Status: protocol.Approved, Created: now,
			},
			Name: name, PublicKey: m.Key, Publisher: id, Updated: now,
		}
		m.Check(m.Memory.Commit(m.T.Context(), publisher.Put(), application.Put()))
	}
}

// AddCrowdServers gives each of the crowd's first publishers a live server, or renews it. Its id is its number in hex.
func (m *Master) AddCrowdServers(count int) {
	m.T.Helper()
	listing := m.Approved(0).Game("game").Next().Listing
	for i := range count {
		ref := servers.Ref{Publisher: CrowdID(i), ID: protocol.ServerID(fmt.Sprintf("%016x", i))}
		record, err := store.Load[servers.Server](m.T.Context(), m.Memory, ref.Key())
		m.Check(err)
		record.Value = servers.Server{Key: m.Key, Instance: "game", Listing: listing, Slot: 1, Updated: m.Now().Unix()}
		m.Check(m.Memory.Commit(m.T.Context(), record.Put()))
	}
}

// BuildIndexes lets an hour pass, and then refreshes the indexes as upkeep would, until both are in use.
func (m *Master) BuildIndexes() {
	m.T.Helper()
	m.Clock.Advance(time.Hour)
	ctx := m.T.Context()
	for range 10 {
		m.Check(m.Registry.RefreshIndex(ctx))
		m.Check(m.Applications.RefreshIndex(ctx))
		m.Spy.Drain()
		if publishers, applications := m.Indexed(); publishers && applications {
			return
		}
	}
	m.T.Fatal("the indexes did not come into use")
}

// Indexed reports which of the indexes are in use.
func (m *Master) Indexed() (publishers, applications bool) {
	m.T.Helper()
	ofPublishers, err := m.Registry.Directory(m.T.Context())
	m.Check(err)
	ofApplications, err := m.Applications.Directory(m.T.Context())
	m.Check(err)
	return ofPublishers.Indexed(), ofApplications.Indexed()
}
