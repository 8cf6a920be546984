package servers

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Find returns the Ref of a server that has a record or a flag, or not_found. It reads
// every record, so it is only for an id that a person has typed with no publisher.
func (s *Servers) Find(ctx context.Context, id protocol.ServerID) (Ref, error) {
	records, err := s.records(ctx, "")
	if err != nil {
		return Ref{}, err
	}
	var found *Server
	for i := range records {
		// A key that changed hands leaves an older record of the same id.
		if r := &records[i].Value; r.ID == id && !r.IsCloseMarker() && (found == nil || r.Updated > found.Updated) {
			found = r
		}
	}
	if found != nil {
		return found.Ref, nil
	}
	publishers, err := s.registry.Publishers(ctx)
	if err != nil {
		return Ref{}, err
	}
	for _, p := range publishers {
		if p.Flags[id].Any() {
			return Ref{Publisher: p.ID, ID: id}, nil
		}
	}
	return Ref{}, noSuchServer(id)
}

func noSuchServer(id protocol.ServerID) error {
	return protocol.Refuse(protocol.CodeNotFound, "there is no server %q", protocol.Sanitize(string(id), 16))
}

// lookUp returns the state of a server that has a record or a flag, or not_found.
func (s *Servers) lookUp(ctx context.Context, ref Ref) (State, error) {
	items, err := s.store.Get(ctx, registry.PublisherKey(ref.Publisher), ref.Key())
	if err != nil {
		return State{}, err
	}
	publisher, err := store.Decode[registry.Publisher](items[0])
	if err != nil {
		return State{}, err
	}
	server := s.decode(items[1]).Value
	state := s.StateOf(&server, &publisher.Value, nil, s.now())
	if server.IsCloseMarker() && !state.Flags.Any() {
		return State{}, noSuchServer(ref.ID)
	}
	return state, nil
}

// SetHidden hides a server from the list, or shows it again.
func (s *Servers) SetHidden(
	ctx context.Context, actor audit.Actor, ref Ref, hidden bool, reason string,
) (audit.Outcome, error) {
	if _, err := s.lookUp(ctx, ref); err != nil {
		return audit.Outcome{}, err
	}
	return s.registry.SetHidden(ctx, actor, ref.Publisher, ref.ID, hidden, reason)
}

// SetTrusted lists a server without a probe, or stops doing so.
func (s *Servers) SetTrusted(ctx context.Context, actor audit.Actor, ref Ref, trusted bool) (audit.Outcome, error) {
	if _, err := s.lookUp(ctx, ref); err != nil {
		return audit.Outcome{}, err
	}
	outcome, err := s.registry.SetTrusted(ctx, actor, ref.Publisher, ref.ID, trusted)
	if err == nil && outcome.Changed && !trusted && s.askForProbe(ctx, ref) != nil {
		outcome.Warning = "it will be probed at its next publish"
	}
	return outcome, err
}

// ProbeAgain has a live server probed now. It decides nothing, so it leaves no audit entry.
func (s *Servers) ProbeAgain(ctx context.Context, ref Ref) (audit.Outcome, error) {
	state, err := s.lookUp(ctx, ref)
	if err != nil {
		return audit.Outcome{}, err
	}
	if !state.Live || state.Probe == protocol.ProbeOff || state.Probe == protocol.ProbeSkipped {
		return audit.Outcome{}, protocol.Refuse(protocol.CodeConflict,
			"server %s can't be probed: it is not live, is trusted, or probes are off", ref.ID)
	}
	outcome := audit.Outcome{Changed: true, Summary: fmt.Sprintf("server %s is being probed", ref.ID)}
	return outcome, s.askForProbe(ctx, ref)
}

func (s *Servers) askForProbe(ctx context.Context, ref Ref) error {
	return s.updateProbe(ctx, ref, func(p Probe) Probe {
		p.Asked = true
		if p.Status == protocol.ProbeSkipped {
			p.Status, p.Since = protocol.ProbePending, s.now().Unix()
		}
		return p
	})
}
