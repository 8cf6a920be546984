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
	// witnessEvery keeps the questions to a witness within the 2 a second that a game answers.
	witnessEvery = attemptEvery / 2
	// doubtFor is how long a held verdict marks the prober as cut off: longer than the wait to try again.
	doubtFor = 90 * time.Second
)

// question is a probe that waits for its answer.
type question struct {
	probe   protocol.Probe
	target  netip.AddrPort
	key     protocol.PublicKey
	round   *Round  // nil for a witness
	outcome Outcome // so far; under the ear's lock
	doubted bool    // nothing showed that the prober could have been answered
}

// silence is a time since which some answer must be heard, to show that the prober is not cut off.
type silence struct {
	since  time.Time
	global bool // only an answer from the internet will do
}

// ear matches answers to questions, and so knows whether the prober is cut off.
type ear struct {
	mu          sync.Mutex
	questions   map[protocol.Probe]*question
	heard       time.Time // the last answer to any question, right or wrong
	heardGlobal time.Time // the same, of the questions to global addresses
	asked       time.Time // the last time that witnesses were
	held        silence   // that the last held verdict met
}

func (e *ear) expect(job probing.Job, probe protocol.Probe, round *Round) *question {
	q := &question{probe: probe, target: unmap(job.Target), key: job.Key, round: round}
	q.outcome.Result = protocol.RoundFailed
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.questions == nil {
		e.questions = map[protocol.Probe]*question{}
	}
	e.questions[probe] = q
	return q
}

// forget ends a question, and returns its outcome.
func (e *ear) forget(q *question) Outcome {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.questions, q.probe)
	return q.outcome
}

// unanswered returns those of the questions that have had no right answer.
func (e *ear) unanswered(questions []*question) []*question {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(questions), func(q *question) bool { return q.outcome.Result == protocol.RoundOK })
}

// hear matches an answer to its question. If it is the right one, the question is ended and returned.
func (e *ear) hear(answer protocol.ProbeAnswer, from netip.AddrPort) *question {
	e.mu.Lock()
	defer e.mu.Unlock()
	q := e.questions[answer.Probe]
	if q == nil {
		return nil
	}
	signed := answer.SignedBy(q.key)
	switch from = unmap(from); {
	case signed && from == q.target:
		q.outcome = Outcome{probing.Finding{Result: protocol.RoundOK}, answer.Packet()}
		delete(e.questions, q.probe)
	case signed && from.Addr() == q.target.Addr():
		q.outcome.Symptom = servers.OtherPort
	case signed:
		q.outcome.Symptom = servers.OtherAddress
	case from == q.target:
		q.outcome.Symptom = servers.OtherKey
	default:
		return nil // anyone who saw the probe could have sent it
	}
	if e.heard = time.Now(); protocol.Global(q.target.Addr()) {
		e.heardGlobal = e.heard
	}
	if q.outcome.Result != protocol.RoundOK {
		return nil
	}
	return q
}

// lasts reports whether no answer has broken the silence. The caller holds the lock.
func (e *ear) lasts(s silence) bool {
	if s.global {
		return e.heardGlobal.Before(s.since)
	}
	return e.heard.Before(s.since)
}

// broke reports whether an answer has broken the silence.
func (e *ear) broke(s silence) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.lasts(s)
}

// needsWitness reports whether the caller should ask its witnesses: the silence
// lasts, and no other round has just asked its own.
func (e *ear) needsWitness(s silence) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.lasts(s) || time.Since(e.asked) < witnessEvery {
		return false
	}
	e.asked = time.Now()
	return true
}

// hold notes that a verdict was held, because the silence lasted.
func (e *ear) hold(s silence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held = s
}

// cutOff reports whether a verdict was held lately, and nothing has been heard since.
func (e *ear) cutOff() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return time.Since(e.held.since) < doubtFor && e.lasts(e.held)
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
