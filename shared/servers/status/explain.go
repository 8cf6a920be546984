package status

import (
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
)

// Why a server is, or isn't, listed. A refused publish's cause is its error code.
const (
	CauseListed   protocol.Cause = "listed"
	CauseHidden   protocol.Cause = "hidden"
	CauseNameRule protocol.Cause = "name_rule"
	CausePending  protocol.Cause = "probe_pending"

	// A failed probe.
	CauseNoAnswer     protocol.Cause = "no_answer"
	CauseOtherPort                   = protocol.Cause(servers.OtherPort)
	CauseOtherAddress                = protocol.Cause(servers.OtherAddress)
	CauseOtherKey                    = protocol.Cause(servers.OtherKey)
	CauseIPv6         protocol.Cause = "ipv6"

	// The master's own faults.
	CauseProberSilent protocol.Cause = "prober_silent"
	CauseProberCutOff protocol.Cause = "prober_cut_off"
)

const (
	askAdmins = "ask the master's admins"
	// maxFirstProbeSeconds is the longest that a first probe takes, with one remote prober.
	maxFirstProbeSeconds = 15
)

func because(cause protocol.Cause, since int64, message, cure string) protocol.Explanation {
	return protocol.Explanation{Cause: cause, Since: since, Message: message, Cure: cure}
}

// explain gives the first cause that the operator would have to deal with. It
// names no address, because it is shown in Discord. probers are those running.
func (s *Reporter) explain(r *Report, p *registry.Publisher, probers []health.Pulse) protocol.Explanation {
	server := &r.Server
	if refused := s.registry.MayPublish(*p, server.Key); refused != nil && !server.IsCloseMarker() {
		if protocol.CodeOf(refused) == protocol.CodeKeyRevoked {
			return because(protocol.Cause(protocol.CodeKeyRevoked), s.registry.KeyStanding(*p, server.Key).Updated,
				refused.Error(), "run the server with another of the publisher's keys")
		}
		return because(protocol.Cause(protocol.CodeOf(refused)), s.registry.Standing(*p).Updated, refused.Error(), askAdmins)
	}
	waited := s.now().Unix() - server.Probe.Since
	switch {
	case r.Hide != nil:
		return because(CauseHidden, r.Hide.HiddenSince, r.HiddenReason(server.ID), askAdmins)
	case r.Match != nil && r.Live:
		return because(CauseNameRule, server.Started, r.HiddenReason(server.ID),
			fmt.Sprintf("take those words out of its %s, or %s", r.Match.Field, askAdmins))
	case !r.Live:
		return explainAbsence(server, r.Refusal)
	case r.Probe == protocol.ProbePending && len(probers) == 0 && waited > maxFirstProbeSeconds:
		return because(CauseProberSilent, server.Probe.Since,
			"it waits for its probe, and the master's prober is not running", "tell the master's admins")
	case r.Probe == protocol.ProbePending:
		return because(CausePending, server.Probe.Since, "its first probe at this address is under way", "wait a few seconds")
	case r.Probe == protocol.ProbeFailed:
		why := explainFailure(server, probers)
		if r.Listed {
			why.Message = "it is listed as unreachable, because " + why.Message
		}
		return why
	case r.Refusal != nil:
		return because(CauseListed, r.Refusal.First,
			fmt.Sprintf("it is listed, but will expire: its last publish was refused (%s)", r.Refusal.Code),
			r.Refusal.Message)
	case r.Doubt == servers.Overfull:
		return because(CauseListed, server.Started, "it is listed, but "+r.Doubt.Notice(), "publish its true number of players")
	case r.Doubt == servers.Duplicate:
		return because(CauseListed, server.Started, "it is listed, but "+r.Doubt.Notice(), "publish each game under one instance")
	case r.Unranked:
		return because(CauseListed, server.Started, "it is listed, but "+servers.UnrankedNotice, askAdmins)
	case !r.Reachable():
		return because(CauseListed, server.Started, "it is listed, without a probe", "")
	default:
		return because(CauseListed, max(server.Started, server.Probe.Since), "it is listed", "")
	}
}

// explainAbsence says why a server is not live.
func explainAbsence(server *servers.Server, refusal *servers.Refusal) protocol.Explanation {
	switch {
	case server.EndedBy == servers.CauseTakenOver && (refusal == nil || refusal.Takeover):
		return because(servers.CauseTakenOver, server.Ended,
			"another publisher took its host key", "restart the game, which makes a new host key")
	case refusal != nil:
		return because(protocol.Cause(refusal.Code), refusal.First,
			fmt.Sprintf("its last publish was refused (%s)", refusal.Code), refusal.Message)
	case server.EndedBy == servers.CauseClosed:
		return because(servers.CauseClosed, server.Ended,
			"it told the master that it had stopped or gone private", "start it as a public game")
	case server.EndedBy == servers.CauseOverQuota:
		return because(servers.CauseOverQuota, server.Ended,
			"the quota fell, and earlier servers fill it", "stop another server, or ask an admin for more")
	default:
		return because(servers.CauseExpired, server.Updated,
			fmt.Sprintf("no publish has been taken for over %d s", protocol.TTL),
			"check that it runs, that its clock is right, and that its masters.txt names this master")
	}
}

// explainFailure says why a probe failed.
func explainFailure(server *servers.Server, probers []health.Pulse) protocol.Explanation {
	since, port, overIPv6 := server.Probe.Since, server.Target.Port(), server.Target.Addr().Unmap().Is6()
	switch {
	case server.Probe.Symptom == servers.OtherPort:
		return because(CauseOtherPort, since,
			fmt.Sprintf("the probe of UDP port %d was answered from another port, which a NAT changed", port),
			"forward that port one to one, outbound as well as inbound")
	case server.Probe.Symptom == servers.OtherAddress:
		return because(CauseOtherAddress, since,
			fmt.Sprintf("the probe of UDP port %d was answered from another address (NAT, a VPN or a second interface)", port),
			"set network.public_address to the address that its UDP leaves from, with server.master_publish_address")
	case server.Probe.Symptom == servers.OtherKey:
		return because(CauseOtherKey, since,
			fmt.Sprintf("a game with another publisher key answered on UDP port %d", port),
			"give this server a network.tunnel_port of its own, and forward that port to it")
	case overIPv6 && server.Declared:
		return because(CauseIPv6, since, "its published address is IPv6, and the game answers probes over IPv4 only",
			"set network.public_address to its IPv4 address")
	case overIPv6:
		return because(CauseIPv6, since, "it published over IPv6, and the game answers probes over IPv4 only",
			"set network.public_address to its IPv4 address, with server.master_publish_address")
	case len(probers) > 0 && !slices.ContainsFunc(probers, func(p health.Pulse) bool { return p.Trouble == "" }):
		return because(CauseProberCutOff, since,
			"no server answers the master's prober, so the fault may not be this one's", "tell the master's admins")
	case len(probers) == 0 && server.Probe.Asked:
		return because(CauseProberSilent, since,
			"its last probe failed, and the master's prober is not running to try again", "tell the master's admins")
	default:
		return because(CauseNoAnswer, since,
			fmt.Sprintf("UDP port %d did not answer the probe", port), servers.FirewallHint(server))
	}
}
