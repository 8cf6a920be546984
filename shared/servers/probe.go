package servers

import (
	"cmp"
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// When a server is probed again, in seconds after its last result.
const (
	recheckAfter = 300 // if it answered
	retryAfter   = 60  // if it didn't: at its first publish from then on
)

// forgetFailureAfter is how long a failing server must stay away, in seconds, for FailingSince to start afresh.
const forgetFailureAfter = 600

// Probe is how a server's probe stands.
type Probe struct {
	Status protocol.ProbeStatus `cbor:"1,keyasint,omitempty"`
	// Generation rises with each result, restart or new address, so that a round begun before that is ignored.
	Generation int64   `cbor:"2,keyasint,omitempty"`
	Asked      bool    `cbor:"3,keyasint,omitempty"` // a round is wanted now, whatever the status
	At         int64   `cbor:"4,keyasint,omitempty"` // when the last result came
	Since      int64   `cbor:"5,keyasint,omitempty"` // when the status last changed
	Symptom    Symptom `cbor:"6,keyasint,omitempty"` // of a failure; or with ProbeOK, Unconfirmed
	// FailingSince is when the server began to fail its probes by its own fault, or 0. Unlike Since, it outlasts restarts.
	FailingSince int64 `cbor:"7,keyasint,omitempty"`
}

// Symptom is what else a failed round showed. It is empty if the server was simply silent.
type Symptom string

// The symptoms.
const (
	OtherPort    Symptom = "other_port"    // the right answer, from another port
	OtherAddress Symptom = "other_address" // the right answer, from another address
	OtherKey     Symptom = "other_key"     // an answer that another key signed

	NotSent     Symptom = "not_sent"    // the prober could not, or may not, send to the address
	Unconfirmed Symptom = "unconfirmed" // nothing else answered the prober either
)

// OfProber reports whether the symptom is the prober's own, and so says nothing of the server.
func (s Symptom) OfProber() bool { return s == NotSent || s == Unconfirmed }

// ParseSymptom reads the symptom that a remote prober sent. An unknown one counts as no answer.
func ParseSymptom(text string) Symptom {
	symptom := Symptom(text)
	if symptom == OtherPort || symptom == OtherAddress || symptom == OtherKey || symptom.OfProber() {
		return symptom
	}
	return ""
}

// publishChange is how a publish differs from the server's record.
type publishChange struct {
	arrival   Arrival
	moved     bool // to another address or port
	returned  bool // after it had stopped being live
	restarted bool // with a new host key
	trusted   bool // by an admin, so that it needs no probe
}

func (p Probe) afterPublish(now time.Time, c publishChange) Probe {
	reset := func(status protocol.ProbeStatus) Probe {
		// Starting from the arrival keeps a record that was deleted and made
		// again from repeating its old generations.
		next := Probe{Status: status, Generation: max(p.Generation+1, int64(c.arrival)), Since: now.Unix()}
		if status == protocol.ProbePending && now.Unix()-max(p.At, p.Since) < forgetFailureAfter {
			next.FailingSince = p.FailingSince
		}
		return next
	}
	switch {
	case c.trusted && p.Status == protocol.ProbeSkipped:
		return p
	case c.trusted:
		return reset(protocol.ProbeSkipped)
	case c.moved || p.Status == protocol.ProbeSkipped:
		return reset(protocol.ProbePending)
	case c.returned || c.restarted:
		// Only a recent answer is kept. Otherwise a server that restarts during every round would never fail.
		if p.Status != protocol.ProbeOK || age(p.At, now) > recheckAfter {
			return reset(protocol.ProbePending)
		}
		p.Generation++
	case p.AwaitsRetry(now):
		p.Asked = true
	}
	return p
}

// AwaitsRetry reports whether the probe failed long enough ago for the next publish to ask for another.
func (p Probe) AwaitsRetry(now time.Time) bool {
	return p.Status == protocol.ProbeFailed && age(p.At, now) >= retryAfter
}

// Due reports whether a round should be made now, if the server is live.
func (p Probe) Due(now time.Time) bool {
	recheck := p.Status == protocol.ProbeOK && age(p.At, now) >= recheckAfter
	return p.Asked || p.Status == protocol.ProbePending || recheck
}

// ProbeDue reports whether the server should be probed now.
func (s *Server) ProbeDue(now time.Time) bool { return s.Live(now) && s.Probe.Due(now) }

// RoundID names one generation of a server's probe.
type RoundID struct {
	Ref
	Generation int64 `json:"generation"`
}

// Round names the server's next round.
func (s *Server) Round() RoundID { return RoundID{Ref: s.Ref, Generation: s.Probe.Generation} }

// ProbeResult is how a round ended, with every running prober heard.
type ProbeResult struct {
	Answered bool
	Symptom  Symptom
}

// ApplyResult records a round's result, unless the round is stale. Probers don't
// call it: they report to package probing, which waits for the other probers.
func (s *Servers) ApplyResult(ctx context.Context, round RoundID, result ProbeResult) error {
	status := protocol.ProbeFailed
	if result.Answered {
		status, result.Symptom = protocol.ProbeOK, ""
	}
	return s.updateProbe(ctx, round.Ref, func(p Probe) Probe {
		if p.Generation != round.Generation {
			return p
		}
		next := Probe{Status: status, Generation: p.Generation + 1, At: s.now().Unix(), Since: p.Since, Symptom: result.Symptom}
		if status != p.Status {
			next.Since = next.At
		}
		if !result.Answered && !result.Symptom.OfProber() {
			next.FailingSince = cmp.Or(p.FailingSince, next.At)
		}
		return next
	})
}

// MarkUnconfirmed records that every prober held a reachable server's round. The server stays listed, and its round due.
func (s *Servers) MarkUnconfirmed(ctx context.Context, round RoundID) error {
	return s.updateProbe(ctx, round.Ref, func(p Probe) Probe {
		if p.Generation == round.Generation && p.Status == protocol.ProbeOK {
			p.Symptom = Unconfirmed
		}
		return p
	})
}

// updateProbe rewrites the probe of a server that holds a slot.
func (s *Servers) updateProbe(ctx context.Context, ref Ref, update func(Probe) Probe) error {
	var old, next Server
	err := store.Update(ctx, s.store, ref.Key(), func(r record) ([]store.Write, error) {
		old = r.Value
		r.Value.Probe = update(old.Probe)
		next = r.Value
		if old.Slot == 0 || next.Probe == old.Probe {
			return nil, nil
		}
		return []store.Write{putChanged(r)}, nil
	})
	if err != nil || old.Slot == 0 {
		return err
	}
	was, is := old.Probe.Status, next.Probe.Status
	staysUnlisted := was == protocol.ProbePending && is == protocol.ProbeFailed && !s.settings.ListUnreachable
	if was != is && !staysUnlisted {
		store.ListChanges.Bump(ctx, s.store, s.log)
	}
	s.tellProbers(ctx, &old, &next)
	return nil
}
