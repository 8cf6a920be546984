package servers

import (
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

func TestWhoIsListed(t *testing.T) {
	for name, c := range map[string]struct {
		probe                                protocol.ProbeStatus
		age                                  int64
		flags                                registry.Flags
		suspended, noProbes, listUnreachable bool
		listed                               bool
	}{
		"reachable":                       {probe: protocol.ProbeOK, age: 90, listed: true},
		"expired":                         {probe: protocol.ProbeOK, age: 91},
		"hidden":                          {probe: protocol.ProbeOK, flags: registry.Flags{Hidden: true}},
		"suspended":                       {probe: protocol.ProbeOK, suspended: true},
		"pending":                         {probe: protocol.ProbePending},
		"failed":                          {probe: protocol.ProbeFailed},
		"failed, but trusted":             {probe: protocol.ProbeFailed, flags: registry.Flags{Trusted: true}, listed: true},
		"no longer trusted":               {probe: protocol.ProbeSkipped},
		"failed, listing unreachable":     {probe: protocol.ProbeFailed, listUnreachable: true, listed: true},
		"pending, listing unreachable":    {probe: protocol.ProbePending, listUnreachable: true},
		"pending, with probes turned off": {probe: protocol.ProbePending, noProbes: true, listed: true},
	} {
		server, publisher := stored("main", 1, c.age).Value, publisherThatIs(protocol.Approved)
		if c.suspended {
			publisher = publisherThatIs(protocol.Suspended)
		}
		server.Probe.Status, publisher.Flags = c.probe, map[protocol.ServerID]registry.Flags{"main": c.flags}
		s := newServers(config.Settings{Probe: !c.noProbes, ListUnreachable: c.listUnreachable})
		if state := s.StateOf(&server, &publisher, nil, now); state.Listed != c.listed {
			t.Errorf("%s: %+v", name, state)
		}
	}
}
