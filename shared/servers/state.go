package servers

import (
	"cmp"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// State is how a server stands, given its publisher and the master's settings.
type State struct {
	Live   bool
	Listed bool
	Probe  protocol.ProbeStatus
	Flags  registry.Flags
}

// Reachable reports whether the server's last probe was answered.
func (s State) Reachable() bool { return s.Probe == protocol.ProbeOK }

// StateOf is the one rule for whether a server is listed.
func (s *Servers) StateOf(server *Server, p *registry.Publisher, now time.Time) State {
	state := State{Live: server.Live(now), Flags: p.Flags[server.ID], Probe: server.Probe.Status}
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
	state.Listed = state.Live && !blockedByProbe && !state.Flags.Hidden && s.registry.MayPublish(*p, server.Key) == nil
	return state
}

// FirewallHint is the protocol's advice after a failed probe, which the game logs.
func FirewallHint(server *Server) string {
	return fmt.Sprintf("let UDP port %d through your firewall or NAT, or set network.public_address", server.Target.Port())
}

// HiddenReason is what the operator of a hidden server is told.
func HiddenReason(flags registry.Flags) string {
	return cmp.Or(flags.Reason, "an admin hid this server")
}
