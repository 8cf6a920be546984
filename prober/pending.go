package prober

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
)

const (
	// witnessEvery keeps the probes to a witness within the 2 a second that a game answers.
	witnessEvery = attemptEvery / 2
	// cutOffFor is how long a held round marks the prober as cut off. It outlasts the wait to try that server again.
	cutOffFor = 90 * time.Second
)

// pendingProbe is a probe that waits for its answer.
type pendingProbe struct {
	probe       protocol.Probe
	target      netip.AddrPort
	key         protocol.PublicKey
	round       *Round  // nil for a probe to a witness
	outcome     Outcome // so far; guarded by pendingProbes.mu
	mayBeCutOff bool    // if no answer comes, the fault may be the prober's
	sent        bool    // the system took at least one of its packets
}

// evidence describes the answer that would show that the prober is not cut off.
type evidence struct {
	since  time.Time // it must come at this time or later
	global bool      // it must come from the internet, and not from a private address
}

// pendingProbes matches answers to the probes that wait for them. It remembers
// when the last answer came, and so knows whether the prober is cut off.
type pendingProbes struct {
	mu               sync.Mutex
	probes           map[protocol.Probe]*pendingProbe
	lastAnswer       time.Time // to any probe, even with the wrong key or address
	lastGlobalAnswer time.Time // the same, for probes to internet addresses
	witnessesProbed  time.Time // when any round's witnesses were last probed
	stunAsked        time.Time
	missing          evidence // the answer that the last held round lacked
}

// add starts waiting for the answer to a probe.
func (ps *pendingProbes) add(job probing.Job, probe protocol.Probe, round *Round) *pendingProbe {
	p := &pendingProbe{probe: probe, target: unmap(job.Target), key: job.Key, round: round}
	p.outcome.Result = protocol.RoundFailed
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.probes == nil {
		ps.probes = map[protocol.Probe]*pendingProbe{}
	}
	ps.probes[probe] = p
	return p
}

// remove stops waiting for a probe's answer, and returns its outcome.
func (ps *pendingProbes) remove(p *pendingProbe) Outcome {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.probes, p.probe)
	return p.outcome
}

// unanswered returns those of the probes that have had no right answer.
func (ps *pendingProbes) unanswered(probes []*pendingProbe) []*pendingProbe {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	answered := func(p *pendingProbe) bool { return p.outcome.Result == protocol.RoundOK }
	return slices.DeleteFunc(slices.Clone(probes), answered)
}

// match removes and returns the probe that an answer is right for, or returns nil.
// An answer with only the wrong key or the wrong address leaves a symptom on its probe.
func (ps *pendingProbes) match(answer protocol.ProbeAnswer, from netip.AddrPort) *pendingProbe {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.probes[answer.Probe]
	if p == nil {
		return nil
	}
	signed := answer.SignedBy(p.key)
	from = unmap(from)
	switch {
	case signed && from == p.target:
		p.outcome = Outcome{Finding: probing.Finding{Result: protocol.RoundOK}, Answer: answer.Packet()}
		delete(ps.probes, p.probe)
	case signed && from.Addr() == p.target.Addr():
		p.outcome.Symptom = servers.OtherPort
	case signed:
		p.outcome.Symptom = servers.OtherAddress
	case from == p.target:
		p.outcome.Symptom = servers.OtherKey
	default:
		return nil // anyone who saw the probe could have sent it
	}
	ps.lastAnswer = time.Now()
	if protocol.Global(p.target.Addr()) {
		ps.lastGlobalAnswer = ps.lastAnswer
	}
	if p.outcome.Result != protocol.RoundOK {
		return nil
	}
	return p
}

// heardSince reports whether the wanted answer has come.
func (ps *pendingProbes) heardSince(want evidence) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.heardSinceLocked(want)
}

func (ps *pendingProbes) heardSinceLocked(want evidence) bool {
	if want.global {
		return !ps.lastGlobalAnswer.Before(want.since)
	}
	return !ps.lastAnswer.Before(want.since)
}

// heardFromInternet notes a STUN server's answer.
func (ps *pendingProbes) heardFromInternet() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.lastAnswer, ps.lastGlobalAnswer = time.Now(), time.Now()
}

// claimWitnessProbe reports whether the caller should probe its witnesses now: the wanted
// answer has not come, and no other round has just probed its own. If so, other rounds wait.
func (ps *pendingProbes) claimWitnessProbe(want evidence) bool {
	return ps.claim(&ps.witnessesProbed, want)
}

// claimSTUNRequest is the same, for asking the STUN servers.
func (ps *pendingProbes) claimSTUNRequest(want evidence) bool { return ps.claim(&ps.stunAsked, want) }

func (ps *pendingProbes) claim(last *time.Time, want evidence) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.heardSinceLocked(want) || time.Since(*last) < witnessEvery {
		return false
	}
	*last = time.Now()
	return true
}

// markCutOff notes that a round was held, because the wanted answer never came.
func (ps *pendingProbes) markCutOff(want evidence) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.missing = want
}

// cutOff reports whether a round was held lately, and the answer that it lacked has still not come.
func (ps *pendingProbes) cutOff() bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return time.Since(ps.missing.since) < cutOffFor && !ps.heardSinceLocked(ps.missing)
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
