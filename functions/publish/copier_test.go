package publish_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

func TestOldListingsDoNotKeepAHostKeyFromItsHost(t *testing.T) {
	f := newFixture(t)
	copier, host := f.Approved(0), f.Approved(0).Game("main")
	first, second := host.Next(), host.Next()
	for _, instance := range []protocol.Instance{"one", "two"} {
		f.send("", copier.Game(instance), first)
		f.send("", copier.Game(instance), second)
		f.publish(protocol.CodeListingTaken, host)
		f.wait(46)
	}
	f.publish("", host)
	f.wantLive(host)
	f.send(protocol.CodeListingTaken, copier.Game("three"), second)
}

func TestADamagedPublisherDoesNotFailAnothersPublish(t *testing.T) {
	f := newFixture(t)
	copier, host := f.Approved(0), f.Approved(0).Game("main")
	f.send("", copier.Game("copy"), host.Next())
	items, err := f.Store.Get(t.Context(), registry.PublisherKey(copier.ID))
	f.Check(err)
	f.Check(f.Store.Commit(t.Context(), items[0].Replace([]byte("{"), 0)))
	f.publish("", host)
}
