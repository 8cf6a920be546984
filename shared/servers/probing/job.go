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

// Global reports whether the round's packets cross the internet.
func (j Job) Global() bool { return protocol.Global(j.Target.Addr()) }

// JobOf returns a server's next round.
func JobOf(s *servers.Server) Job {
	return Job{s.Ref, s.Probe.Generation, s.Key, s.Target, s.Source, s.Probe.Status == protocol.ProbeOK}
}
