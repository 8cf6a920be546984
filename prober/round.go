package prober

import (
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
)

// attemptEvery is the wait for an answer after each of a round's three attempts.
const attemptEvery = 2 * time.Second

// witnessWait is how long the witnesses have to answer, before the STUN servers are asked.
const witnessWait = 250 * time.Millisecond

// allowed applies the allowlist of addresses. A publish checks it too, but not while probing is off.
func allowed(job probing.Job) bool { return protocol.MayProbe(job.Target.Addr(), job.Source) }

// runRounds runs rounds side by side, and reports those that get no right answer.
// readAnswers reports the others, as their answers arrive.
func (p *Prober) runRounds(ctx context.Context, rounds []Round) {
	// At 0 s, the first attempt.
	waiting := p.send(p.begin(ctx, rounds))
	sleep.For(ctx, attemptEvery)
	if ctx.Err() != nil {
		return
	}

	// At 2 s, the second.
	secondAttempt := time.Now()
	waiting = p.send(waiting)
	if len(waiting) == 0 {
		return
	}
	sleep.For(ctx, attemptEvery/2)

	// At 3 s, the witnesses, if nothing has been heard since the second attempt.
	var toWitnesses []*pendingProbe
	for _, probe := range p.pending.unanswered(waiting) {
		if len(probe.round.Witnesses) > 0 && p.pending.claimWitnessProbe(p.evidence(probe.round, secondAttempt)) {
			toWitnesses = append(toWitnesses, p.probeWitnesses(probe.round)...)
		}
	}
	sleep.For(ctx, witnessWait)

	// Soon after, the STUN servers, if still nothing has been heard.
	for _, probe := range p.pending.unanswered(waiting) {
		hosts := p.stunServersFor(probe.round)
		if len(hosts) > 0 && ctx.Err() == nil && p.pending.claimSTUNRequest(p.evidence(probe.round, secondAttempt)) {
			p.askSTUN(ctx, hosts)
		}
	}
	sleep.For(ctx, attemptEvery/2-witnessWait)
	if ctx.Err() != nil {
		return
	}

	// At 4 s, the third attempt. An answer from now on can't show that the network worked for the first two.
	for _, probe := range waiting {
		hadSomeoneToAsk := len(probe.round.Witnesses) > 0 || len(p.stunServersFor(probe.round)) > 0
		probe.mayBeCutOff = hadSomeoneToAsk && !p.pending.heardSince(p.evidence(probe.round, secondAttempt))
	}
	waiting = p.send(waiting)
	sleep.For(ctx, attemptEvery)

	// At 6 s, each round that is still unanswered fails or is held.
	for _, probe := range toWitnesses {
		p.pending.remove(probe)
	}
	for _, probe := range waiting {
		outcome := p.pending.remove(probe)
		if outcome.Result != protocol.RoundFailed {
			continue
		}
		switch {
		case !probe.sent:
			outcome.Symptom = servers.NotSent
		case probe.mayBeCutOff && outcome.Symptom == "":
			outcome.Symptom = servers.Unconfirmed
		}
		wasReachable := probe.round.Job.Reachable || len(probe.round.Witnesses) > 0 // an older master sends only the witnesses
		if wasReachable && (probe.mayBeCutOff || !probe.sent) {
			outcome.Result = protocol.RoundHeld
		}
		if probe.mayBeCutOff || outcome.Result == protocol.RoundHeld {
			p.pending.markCutOff(p.evidence(probe.round, secondAttempt))
		}
		p.report(ctx, probe.round, outcome)
	}
}

// begin returns a pending probe for each round, and fails the rounds that the allowlist forbids.
func (p *Prober) begin(ctx context.Context, rounds []Round) (probes []*pendingProbe) {
	for i := range rounds {
		round := &rounds[i]
		if !allowed(round.Job) {
			p.report(ctx, round, Outcome{Finding: probing.Finding{Result: protocol.RoundFailed, Symptom: servers.NotSent}})
			continue
		}
		round.Witnesses = slices.DeleteFunc(round.Witnesses, func(w probing.Job) bool { return !allowed(w) })
		probes = append(probes, p.pending.add(round.Job, round.Probe, round))
	}
	return probes
}

// evidence returns the answer that must be heard before the round may fail. For a server on the
// internet, one from the prober's own network is not enough, unless there is nobody else to ask.
func (p *Prober) evidence(r *Round, since time.Time) evidence {
	canAskInternet := len(p.STUN) > 0 || slices.ContainsFunc(r.Witnesses, probing.Job.Global)
	return evidence{since: since, global: r.Job.Global() && canAskInternet}
}

// probeWitnesses sends each of a round's witnesses one probe. They get no result: only the time of an answer counts.
func (p *Prober) probeWitnesses(round *Round) []*pendingProbe {
	var probes []*pendingProbe
	for _, witness := range round.Witnesses {
		probe := protocol.Probe{Master: round.Probe.Master, Nonce: protocol.NewNonce()}
		probes = append(probes, p.pending.add(witness, probe, nil))
	}
	return p.send(probes)
}

// send sends the probes that have no answer yet, and returns them.
func (p *Prober) send(probes []*pendingProbe) []*pendingProbe {
	probes = p.pending.unanswered(probes)
	for _, pending := range probes {
		// The error names the address, so it isn't logged.
		_, err := p.Socket.WriteToUDPAddrPort(pending.probe.Packet(), pending.target)
		pending.sent = pending.sent || err == nil
	}
	return probes
}
