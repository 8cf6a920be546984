package servers

import (
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
)

// What can be wrong with a live server.
const (
	// A failed probe.
	CauseNoAnswer        protocol.Cause = "no_answer"
	CauseOtherPort                      = protocol.Cause(OtherPort)
	CauseOtherAddress                   = protocol.Cause(OtherAddress)
	CauseOtherKey                       = protocol.Cause(OtherKey)
	CauseIPv6            protocol.Cause = "ipv6"
	CauseDeclaredAddress protocol.Cause = "declared_address"

	// Publishes that keep undoing each other.
	CauseSharedInstance  protocol.Cause = "shared_instance"
	CauseChangingAddress protocol.Cause = "changing_address"

	// Not the operator's doing.
	CauseNotSent                     = protocol.Cause(NotSent)
	CauseUnconfirmed                 = protocol.Cause(Unconfirmed)
	CauseProberCutOff protocol.Cause = "prober_cut_off"
	CauseProberSilent protocol.Cause = "prober_silent"
	CauseListFull     protocol.Cause = "list_full"
)

// TellAdmins is the cure for a fault of the master's.
const TellAdmins = "tell the master's admins"

// Trouble explains what is wrong with a live server that may be shown, or returns nil. It needs only the record,
// so a publish's answer and a report say the same. A message and its cure together fit in what the game shows.
func (s *Server) Trouble(state State, now time.Time) *protocol.Explanation {
	switch {
	case stillRecent(s.Churn.KeyReturnedAt, now):
		return because(CauseSharedInstance, s.Started,
			"two or more games take turns under this key and instance, and each replaces the other",
			"give each game a server.instance of its own")
	case s.Churn.Moves >= manyMoves && stillRecent(s.Churn.MovedAt, now):
		return because(CauseChangingAddress, s.Churn.MovedAt,
			"its address or port keeps changing, so it keeps needing a new probe",
			"set network.public_address, with server.master_publish_address")
	case state.Probe == protocol.ProbeFailed:
		return s.explainFailure()
	case state.Listed && s.PastCut != 0:
		return because(CauseListFull, s.PastCut,
			fmt.Sprintf("the list is full with %d other servers, so only a search finds this one", protocol.MaxListEntries),
			"dedicated servers come first, and then those with more players")
	case state.Listed && state.Reachable() && s.Probe.Symptom == Unconfirmed:
		return because(CauseUnconfirmed, s.Probe.At+recheckAfter,
			"it is listed, but unconfirmed: it missed its last probe, perhaps because of the master's own network",
			"if this lasts, "+TellAdmins)
	}
	return nil
}

func because(cause protocol.Cause, since int64, message, cure string) *protocol.Explanation {
	return &protocol.Explanation{Cause: cause, Since: since, Message: message, Cure: cure}
}

// ProberCutOff explains a probe that failed while the prober heard nothing at all.
func ProberCutOff(since int64) *protocol.Explanation {
	return because(CauseProberCutOff, since,
		"nothing answers the master's prober, so the fault may not be this one's", TellAdmins)
}

// maxFirstProbeSeconds is the longest that a first probe takes, with one remote prober.
const maxFirstProbeSeconds = 15

// ProbeOverdue reports whether a pending server has waited longer than a working prober takes.
func (s *Server) ProbeOverdue(now time.Time) bool {
	return now.Unix()-s.Probe.Since > maxFirstProbeSeconds
}

// ProberSilent explains a probe that is overdue while no prober runs.
func ProberSilent(since int64) *protocol.Explanation {
	return because(CauseProberSilent, since, "it waits for its probe, and the master's prober is not running", TellAdmins)
}

// reasonForWait returns the line for a pending server's log, if no prober is running. A new server's costs no read.
func (s *Servers) reasonForWait(ctx context.Context, server *Server) string {
	if !server.ProbeOverdue(s.now()) {
		return ""
	}
	probers, err := health.FreshProbers(ctx, s.store, s.now())
	if err != nil || len(probers) > 0 { // the publish is stored, so it is answered even so
		return ""
	}
	return reasonOf(ProberSilent(server.Probe.Since))
}

func (s *Server) explainFailure() *protocol.Explanation {
	since, port, overIPv6 := s.Probe.Since, s.Target.Port(), s.Target.Addr().Unmap().Is6()
	symptom, source := s.Probe.Symptom, s.Source.Unmap()
	// A publish over IPv6, or from the master's own network, doesn't show the server's address on the internet.
	declaredElsewhere := s.Declared && source.Is4() && protocol.Global(source) && source != s.Target.Addr()
	switch {
	case symptom == OtherPort:
		return because(CauseOtherPort, since,
			fmt.Sprintf("the probe of UDP port %d was answered from another port, which a NAT changed", port),
			"forward that port one to one, outbound as well as inbound")
	case symptom == OtherAddress:
		return because(CauseOtherAddress, since, "the probe was answered from another address (NAT or VPN)",
			"set network.public_address to the one that its UDP leaves from, with server.master_publish_address")
	case overIPv6 && s.Declared:
		return because(CauseIPv6, since, "its published address is IPv6, and the game answers probes over IPv4 only",
			"set network.public_address to its IPv4 address")
	case overIPv6:
		return because(CauseIPv6, since, "it published over IPv6, and the game answers probes over IPv4 only",
			"set network.public_address to its IPv4 address, with server.master_publish_address")
	case symptom == NotSent:
		return because(CauseNotSent, since, "the master could not send a probe to its address, so nothing was tested", TellAdmins)
	case symptom == Unconfirmed:
		return ProberCutOff(since)
	case declaredElsewhere:
		return because(CauseDeclaredAddress, since,
			"it did not answer at the address it gave, and publishes from another",
			fmt.Sprintf("update network.public_address, or if that is right, let UDP port %d through there", port))
	case symptom == OtherKey:
		return because(CauseOtherKey, since,
			fmt.Sprintf("a game with another publisher key answered on UDP port %d", port),
			"give this server a network.tunnel_port of its own, and forward that port to it")
	default:
		return because(CauseNoAnswer, since, fmt.Sprintf("UDP port %d did not answer the probe", port),
			fmt.Sprintf("let UDP port %d through your firewall or NAT, or set network.public_address", port))
	}
}

// reasonOf returns a trouble as the one line that the game logs.
func reasonOf(trouble *protocol.Explanation) string {
	switch {
	case trouble == nil:
		return ""
	case trouble.Cause == CauseNoAnswer:
		return trouble.Cure // the protocol gives these very words
	}
	return trouble.Message + ": " + trouble.Cure
}
