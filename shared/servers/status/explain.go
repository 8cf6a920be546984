package status

import (
	"fmt"
	"net/netip"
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
	// CauseSharedPort needs a server's siblings. Package servers has the causes that a record alone shows.
	CauseSharedPort protocol.Cause = "shared_port"
)

const askAdmins = "ask the master's admins"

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
	trouble := server.Trouble(r.State, s.now())
	switch {
	case r.Hide != nil:
		return because(CauseHidden, r.Hide.HiddenSince, r.HiddenReason(server.ID), askAdmins)
	case r.Match != nil && r.Live:
		return because(CauseNameRule, server.Started, r.HiddenReason(server.ID),
			fmt.Sprintf("take those words out of its %s, or %s", r.Match.Field, askAdmins))
	case !r.Live:
		return explainAbsence(server, r.Refusal)
	case r.Refusal != nil && r.Listed:
		return because(CauseListed, r.Refusal.First,
			fmt.Sprintf("it is listed, but will expire: its last publish was refused (%s)", r.Refusal.Code),
			r.Refusal.Message)
	case r.Refusal != nil:
		return explainAbsence(server, r.Refusal)
	case trouble != nil:
		why := blameProbers(*trouble, server, probers)
		if r.Listed && r.Probe == protocol.ProbeFailed {
			why.Message = "it is listed as unreachable, because " + why.Message
		}
		return why
	case r.Probe == protocol.ProbePending && len(probers) == 0 && server.ProbeOverdue(s.now()):
		return *servers.ProberSilent(server.Probe.Since)
	case r.Probe == protocol.ProbePending:
		return because(CausePending, server.Probe.Since, "its first probe at this address is under way", "wait a few seconds")
	case r.Doubt == servers.Overfull:
		return because(CauseListed, server.Started, "it is listed, but "+r.Doubt.Notice(), "publish its true number of players")
	case r.Doubt == servers.Duplicate:
		return because(CauseListed, server.Started, "it is listed, but "+r.Doubt.Notice(),
			"run each game with only one server.instance")
	case r.sharesPort:
		return because(CauseSharedPort, server.Started,
			fmt.Sprintf("it is listed, but another server of this key has the same address and UDP port %d, "+
				"so the probes may reach only one", server.Target.Port()),
			"give each server a network.tunnel_port of its own, and forward that port to it")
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
			"another publisher is listing the same game, and took its host key",
			"restart the game, which makes a new host key")
	case refusal != nil:
		return because(protocol.Cause(refusal.Code), refusal.First,
			fmt.Sprintf("its last publish was refused (%s)", refusal.Code), refusal.Message)
	case server.EndedBy == servers.CauseClosed:
		return because(servers.CauseClosed, server.Ended,
			"it told the master that it had stopped or gone private", "start it as a public game")
	case server.EndedBy == servers.CauseOverQuota:
		return because(servers.CauseOverQuota, server.Ended,
			"the publisher's quota was lowered, and servers that started earlier fill it",
			"stop another server, or ask an admin for more")
	default:
		return because(servers.CauseExpired, server.Updated,
			fmt.Sprintf("the master has accepted no update from it for over %d s", protocol.TTL),
			"check that it runs, that its clock is right, and that its masters.txt names this master")
	}
}

// blameProbers returns a failed probe's explanation, or the probers' own fault if that makes it doubtful.
func blameProbers(why protocol.Explanation, server *servers.Server, probers []health.Pulse) protocol.Explanation {
	hearsAnswers := func(p health.Pulse) bool { return p.Trouble != health.CutOff }
	switch {
	case why.Cause != servers.CauseNoAnswer && why.Cause != servers.CauseDeclaredAddress:
	case len(probers) > 0 && !slices.ContainsFunc(probers, hearsAnswers):
		return *servers.ProberCutOff(why.Since)
	case len(probers) == 0 && server.Probe.Asked:
		return because(servers.CauseProberSilent, why.Since,
			"its last probe failed, and the master's prober is not running to try again", servers.TellAdmins)
	}
	return why
}

// sharingPorts returns the servers that have the key, address and port of another that is running. A probe's
// answer names only the key, so one game answers for both.
func sharingPorts(listed []*servers.Server) map[servers.Ref]bool {
	type endpoint struct {
		key    protocol.PublicKey
		target netip.AddrPort
	}
	seen, sharing := map[endpoint][]*servers.Server{}, map[servers.Ref]bool{}
	for _, server := range listed {
		at := endpoint{server.Key, server.Target}
		for _, other := range seen[at] {
			// A game that crashed is listed for a while beside the one that replaced it.
			if server.Updated > other.Started && other.Updated > server.Started {
				sharing[server.Ref], sharing[other.Ref] = true, true
				break
			}
		}
		seen[at] = append(seen[at], server)
	}
	return sharing
}
