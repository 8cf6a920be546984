package publish_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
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
