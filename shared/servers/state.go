package servers

import (
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

// State is how a server stands, given its publisher and the master's settings.
type State struct {
	Live   bool
	Listed bool
	Probe  protocol.ProbeStatus
	Flags  registry.Flags // its own, as they stand now
	Visibility
}

// Reachable reports whether the server's last probe was answered.
func (s State) Reachable() bool { return s.Probe == protocol.ProbeOK }

// StateOf is the one rule for whether a server is listed: it is live, may be shown, and has passed its probe.
func (s *Servers) StateOf(server *Server, p *registry.Publisher, rules *namerules.Set, now time.Time) State {
	state := State{Live: server.Live(now), Flags: p.Flags[server.ID].At(now), Probe: server.Probe.Status}
	state.Visibility = s.VisibilityOf(server.Subject(), p, rules, now)
	switch {
	case !s.settings.Probe:
		state.Probe = protocol.ProbeOff
	case state.Flags.Trusted:
		state.Probe = protocol.ProbeSkipped
	case state.Probe == protocol.ProbeSkipped || state.Probe == "":
		state.Probe = protocol.ProbePending
	}
	blockedByProbe := state.Probe == protocol.ProbePending ||
		state.Probe == protocol.ProbeFailed && !s.settings.ListUnreachable
	state.Listed = state.Live && !blockedByProbe && state.Shown()
	return state
}
