package prober

import (
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/probing"
)

// attemptEvery is the wait for an answer after each of a round's three attempts.
const attemptEvery = 2 * time.Second

// allowed applies the allowlist. The record passed it when it was written, but only the prober sends.
func allowed(job probing.Job) bool { return protocol.MayProbe(job.Target.Addr(), job.Source) }

// probe makes rounds in step, and reports those that get no right answer. The
// others end as their answers are read.
func (p *Prober) probe(ctx context.Context, rounds []Round) {
	open := p.attempt(p.begin(ctx, rounds))
	if sleep(ctx, attemptEvery); ctx.Err() != nil {
		return
	}
	second := time.Now()
	if open = p.attempt(open); len(open) == 0 {
		return
	}

	sleep(ctx, attemptEvery/2)
	var asked []*question
	for _, q := range p.ear.unanswered(open) {
		if len(q.round.Witnesses) > 0 && p.ear.needsWitness(q.round.silence(second)) {
			asked = append(asked, p.ask(q.round)...)
		}
	}
	if sleep(ctx, attemptEvery/2); ctx.Err() != nil {
		return
	}
	for _, q := range open {
		q.doubted = len(q.round.Witnesses) > 0 && !p.ear.broke(q.round.silence(second))
	}

	open = p.attempt(open)
	sleep(ctx, attemptEvery)
	for _, q := range asked {
		p.ear.forget(q)
	}
	for _, q := range open {
		if outcome := p.ear.forget(q); outcome.Result == protocol.RoundFailed {
			if q.doubted {
				outcome.Result = protocol.RoundHeld
				p.ear.hold(q.round.silence(second))
			}
			p.report(ctx, q.round, outcome)
		}
	}
}

// begin returns the rounds' questions, and fails the rounds that the allowlist forbids.
func (p *Prober) begin(ctx context.Context, rounds []Round) (questions []*question) {
	for i := range rounds {
		round := &rounds[i]
		if !allowed(round.Job) {
			p.report(ctx, round, Outcome{Finding: probing.Finding{Result: protocol.RoundFailed}})
			continue
		}
		round.Witnesses = slices.DeleteFunc(round.Witnesses, func(w probing.Job) bool { return !allowed(w) })
		questions = append(questions, p.ear.expect(round.Job, round.Probe, round))
	}
	return questions
}

// silence returns what an answer must break before the round may fail.
func (r *Round) silence(since time.Time) silence {
	return silence{since, r.Job.Global() && slices.ContainsFunc(r.Witnesses, probing.Job.Global)}
}

// ask sends each of a round's witnesses one probe. All that matters is that the ear hears an answer.
func (p *Prober) ask(round *Round) (asked []*question) {
	for _, witness := range round.Witnesses {
		asked = append(asked, p.ear.expect(witness, protocol.Probe{Master: round.Probe.Master, Nonce: protocol.NewNonce()}, nil))
	}
	return p.attempt(asked)
}

// attempt sends the questions that have no answer yet, and returns them.
func (p *Prober) attempt(questions []*question) []*question {
	questions = p.ear.unanswered(questions)
	for _, q := range questions {
		// A packet that can't be sent is one more that is lost. The error names the address, so it isn't logged.
		_, _ = p.Socket.WriteToUDPAddrPort(q.probe.Packet(), q.target)
	}
	return questions
}
