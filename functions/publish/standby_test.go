package publish_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

func TestAPublishOutlivesAStandbyThatCannotBeStartedAndAHeartbeatLooksForNone(t *testing.T) {
	m := mastertest.New(t)
	m.StartStandby = func(context.Context) error { return errors.New("throttled") }
	m.Serve(routes.Publish, publish.New)
	game := m.Approved(0).Game("main")
	_, err := game.Publish(t.Context())
	m.Check(err)
	if !strings.Contains(m.Logged.String(), "throttled") {
		t.Errorf("the log has %q", m.Logged)
	}

	m.Probe(true)
	m.Spy.Drain()
	_, err = game.Publish(t.Context())
	m.Check(err)
	for _, call := range m.Spy.Drain() {
		if call.Touches(store.Pulse) {
			t.Errorf("a heartbeat made the call %+v", call)
		}
	}
}
