package publish_test

import (
	"fmt"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestRequestsCountAfterTheClockStepsBack(t *testing.T) {
	for _, step := range []int{7, 20, 29, 80} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			f := newFixture(t, "PUBLISH_MIN_INTERVAL=5")
			o := f.Approved(0)
			closing, changing, returning := f.start(o, "closing"), f.start(o, "changing"), f.start(o, "returning")
			f.close(returning)
			f.wait(-step)

			f.close(closing)
			changing.Change(func(l *protocol.Listing) { l.Name = "changed" })
			f.publish("", changing)
			f.publish("", returning)
			f.wantListed(changing, returning)
			for _, server := range f.live() {
				if server.ID == changing.ID() && server.Game.Name != "changed" {
					t.Error("the publish was ignored")
				}
			}
		})
	}
}

func TestAStepBackNeitherKeepsASilentServerListedNorPutsOffAProbe(t *testing.T) {
	f := newFixture(t)
	o := f.Approved(0)
	f.start(o, "silent")
	firewalled := o.Game("firewalled")
	f.publish("", firewalled)
	f.Probe(false)
	f.wait(-3600)
	f.wantListed()

	f.publish("", firewalled)
	f.Probe(false)
	f.wait(-70)
	f.publish("", firewalled)
	f.wantDue(true)
}
