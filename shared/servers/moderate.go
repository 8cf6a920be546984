package servers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// lookUp returns a server that has a record, a flag or a history, and its state, or not_found.
func (s *Servers) lookUp(ctx context.Context, ref Ref) (server Server, state State, err error) {
	items, err := s.store.Get(ctx, registry.PublisherKey(ref.Publisher), ref.Key())
	if err != nil {
		return server, state, err
	}
	publisher, err := store.Decode[registry.Publisher](items[0])
	if err != nil {
		return server, state, err
	}
	server = s.decode(items[1]).Value
	if server.IsCloseMarker() {
		past, known, err := s.FindPast(ctx, func(past PastServer) bool { return past.Ref == ref })
		switch {
		case err != nil:
			return server, state, err
		case known:
			server = past.AsRecord()
		case !publisher.Value.Flags[ref.ID].Any():
			return server, state, noSuchServer(ref.ID)
		}
	}
	rules, err := s.NameRules(ctx)
	return server, s.StateOf(&server, &publisher.Value, rules, s.now()), err
}

// Hide keeps a server off the list, and with it any server of its publisher's
// that shows the same name or host key. A length of 0 is no end.
func (s *Servers) Hide(
	ctx context.Context, actor audit.Actor, ref Ref, reason string, length time.Duration,
) (audit.Outcome, error) {
	server, _, err := s.lookUp(ctx, ref)
	if err != nil {
		return audit.Outcome{}, err
	}
	others, err := s.SameGame(ctx, &server)
	if err != nil {
		return audit.Outcome{}, err
	}
	hiding := registry.Hiding{Reason: reason, Length: length, Name: server.Game.Name}
	if !server.IsCloseMarker() {
		hiding.HostKey = server.Game.HostKey.ID()
	}
	outcome, err := s.registry.Hide(ctx, actor, ref.Publisher, ref.ID, hiding)
	if outcome.Changed && len(others) > 0 {
		outcome.Warning = fmt.Sprintf("this also hides its publisher's other live servers with that name or host key: %s",
			strings.Join(instancesOf(others), ", "))
	}
	return outcome, err
}

func instancesOf(servers []Server) (instances []string) {
	for i := range servers {
		instances = append(instances, string(servers[i].Instance))
	}
	return instances
}

// SameGame returns the other live servers that a hide of the given one would cover.
func (s *Servers) SameGame(ctx context.Context, server *Server) ([]Server, error) {
	all, err := s.All(ctx, server.Publisher)
	return slices.DeleteFunc(all, func(other Server) bool {
		return other.ID == server.ID || !other.Live(s.now()) || !other.sameGame(server)
	}), err
}

// Unhide lifts a server's hide.
func (s *Servers) Unhide(ctx context.Context, actor audit.Actor, ref Ref) (audit.Outcome, error) {
	_, state, err := s.lookUp(ctx, ref)
	if err != nil {
		return audit.Outcome{}, err
	}
	if hide := state.Hide; hide != nil && hide.Server != ref.ID {
		return audit.Outcome{}, protocol.Refuse(protocol.CodeConflict,
			"server %s is hidden as the same game as server %s: unhide that one, which lifts both", ref.ID, hide.Server)
	}
	outcome, err := s.registry.Unhide(ctx, actor, ref.Publisher, ref.ID)
	if err != nil {
		return outcome, err
	}
	if _, state, err := s.lookUp(ctx, ref); err == nil && state.Hidden() {
		outcome.Warning = "it stays off the list: " + state.HiddenReason(ref.ID)
	}
	return outcome, nil
}

// SetUnranked leaves a server out of the rankings, or puts it back. It stays listed.
func (s *Servers) SetUnranked(ctx context.Context, actor audit.Actor, ref Ref, unranked bool) (audit.Outcome, error) {
	if _, _, err := s.lookUp(ctx, ref); err != nil {
		return audit.Outcome{}, err
	}
	return s.registry.SetUnranked(ctx, actor, ref.Publisher, ref.ID, unranked)
}

// SetTrusted lists a server without a probe, or stops doing so.
func (s *Servers) SetTrusted(ctx context.Context, actor audit.Actor, ref Ref, trusted bool) (audit.Outcome, error) {
	if _, _, err := s.lookUp(ctx, ref); err != nil {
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
	_, state, err := s.lookUp(ctx, ref)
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
