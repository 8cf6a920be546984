package servers

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// When a server is probed again, in seconds after its last verdict.
const (
	recheckAfter = 300 // if it answered
	retryAfter   = 60  // if it didn't: at its first publish from then on
)

// Probe is how a server's probe stands.
type Probe struct {
	Status protocol.ProbeStatus `cbor:"1,keyasint,omitempty"`
	// Generation is raised by whatever makes a round in flight stale.
	Generation int64   `cbor:"2,keyasint,omitempty"`
	Asked      bool    `cbor:"3,keyasint,omitempty"` // for a round now, whatever the status
	At         int64   `cbor:"4,keyasint,omitempty"` // the last verdict
	Since      int64   `cbor:"5,keyasint,omitempty"` // when the status last changed
	Symptom    Symptom `cbor:"6,keyasint,omitempty"` // of a failure
}

// Symptom is what a failed round heard.
type Symptom string

// The symptoms. Silence has none.
const (
	OtherPort    Symptom = "other_port"    // the right answer, from another port
	OtherAddress Symptom = "other_address" // the right answer, from another address
	OtherKey     Symptom = "other_key"     // an answer that another key signed
)

// ParseSymptom reads a remote prober's word. One that it doesn't know is silence.
func ParseSymptom(text string) Symptom {
	if symptom := Symptom(text); symptom == OtherPort || symptom == OtherAddress || symptom == OtherKey {
		return symptom
	}
	return ""
}

// change is how a publish differs from its record.
type change struct {
	arrival                             Arrival
	moved, returned, restarted, trusted bool
}

func (p Probe) afterPublish(now time.Time, c change) Probe {
	begin := func(status protocol.ProbeStatus) Probe {
		// Starting from the arrival keeps a record that was deleted and made
		// again from repeating its old generations.
		return Probe{Status: status, Generation: max(p.Generation+1, int64(c.arrival)), Since: now.Unix()}
	}
	switch {
	case c.trusted && p.Status == protocol.ProbeSkipped:
		return p
	case c.trusted:
		return begin(protocol.ProbeSkipped)
	case c.moved || p.Status == protocol.ProbeSkipped:
		return begin(protocol.ProbePending)
	case c.returned || c.restarted:
		// An older pass is not kept, or a server that restarts within each round would never fail.
		if p.Status != protocol.ProbeOK || now.Unix()-p.At > recheckAfter {
			return begin(protocol.ProbePending)
		}
		p.Generation++
	case p.Status == protocol.ProbeFailed && now.Unix()-p.At >= retryAfter:
		p.Asked = true
	}
	return p
}

// ProbeDue reports whether the server should be probed now.
func (s *Server) ProbeDue(now time.Time) bool { return s.Live(now) && s.Probe.Due(now) }

func (p Probe) Due(now time.Time) bool {
	return p.Asked || p.Status == protocol.ProbePending || p.Status == protocol.ProbeOK && now.Unix()-p.At >= recheckAfter
}

// ProbeResult is how a round ended.
type ProbeResult struct {
	Answered bool
	Symptom  Symptom
}

// Live returns the servers that are live now.
func (s *Servers) Live(ctx context.Context) (live []Server, err error) {
	err = s.EachLive(ctx, func(server *Server) { live = append(live, *server) })
	return live, err
}

// EachLive visits the servers that are live now, decoding one at a time.
func (s *Servers) EachLive(ctx context.Context, visit func(*Server)) error {
	items, err := s.store.Range(ctx, store.Query{Kind: store.Server})
	if err != nil {
		return err
	}
	now := s.now()
	for _, it := range items {
		if server := s.decode(it).Value; server.Live(now) {
			visit(&server)
		}
	}
	return nil
}

// ApplyResult records a round's verdict, unless the round is stale. Probers call
// Weigh, which waits for the others before it fails a server.
func (s *Servers) ApplyResult(ctx context.Context, round Round, v ProbeResult) error {
	status := protocol.ProbeFailed
	if v.Answered {
		status, v.Symptom = protocol.ProbeOK, ""
	}
	return s.changeProbe(ctx, round.Ref, func(p Probe) Probe {
		if p.Generation != round.Generation {
			return p
		}
		next := Probe{Status: status, Generation: p.Generation + 1, At: s.now().Unix(), Since: p.Since, Symptom: v.Symptom}
		if status != p.Status {
			next.Since = next.At
		}
		return next
	})
}

// changeProbe rewrites the probe of a server that holds a slot.
func (s *Servers) changeProbe(ctx context.Context, ref Ref, change func(Probe) Probe) error {
	var shows bool
	err := store.Update(ctx, s.store, ref.Key(), func(r record) ([]store.Write, error) {
		old := r.Value.Probe
		if r.Value.Probe = change(old); r.Value.Slot == 0 || r.Value.Probe == old {
			return nil, nil
		}
		shows = r.Value.Probe.Status != old.Status || r.Value.Probe.Asked
		return []store.Write{rewrite(r)}, nil
	})
	if err == nil && shows {
		store.ListChanges.Bump(ctx, s.store, s.log)
	}
	return err
}

// Round names one generation of a server's probe.
type Round struct {
	Ref
	Generation int64 `json:"generation"`
}

// Round returns the server's next round.
func (s *Server) Round() Round { return Round{s.Ref, s.Probe.Generation} }
