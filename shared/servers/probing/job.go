package probing

import (
	"net/netip"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// Job is one round of probes to make.
type Job struct {
	servers.Ref
	Generation int64
	Key        protocol.PublicKey // that must sign the answer
	Target     netip.AddrPort
	Source     netip.Addr // of the publish, which decides whether Target may be private
	Reachable  bool       // at its last round
}

// JobOf returns a server's next round.
func JobOf(s *servers.Server) Job {
	return Job{
		Ref: s.Ref, Generation: s.Probe.Generation, Key: s.Key, Target: s.Target, Source: s.Source,
		Reachable: s.Probe.Status == protocol.ProbeOK,
	}
}

// Global reports whether the round's packets cross the internet.
func (j Job) Global() bool { return protocol.Global(j.Target.Addr()) }

func (j Job) round() servers.Round { return servers.Round{Ref: j.Ref, Generation: j.Generation} }

// remoteTarget returns what a remote prober is told of a job. That prober never
// learns the publish's source, so an address that may not be probed is left out here.
func (j Job) remoteTarget() protocol.ProbeTarget {
	if !protocol.MayProbe(j.Target.Addr(), j.Source) {
		return protocol.ProbeTarget{Key: j.Key}
	}
	return protocol.ProbeTarget{Address: j.Target, Key: j.Key}
}
