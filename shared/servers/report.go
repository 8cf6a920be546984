package servers

import (
	"cmp"
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// Report is all that the master knows of one server. Server holds addresses,
// and Refusal a rival's name: both are for admins. Public is for its operator.
type Report struct {
	State
	Server        Server // only its Ref and Instance, if every publish was refused
	PublisherName string
	Refusal       *Refusal // the last, if no publish has been taken since
	Explanation   protocol.Explanation
}

// Reports returns a publisher's servers, or with "", everyone's: those that
// have a record, a recent refusal or a flag. They come by publisher and instance.
func (s *Servers) Reports(ctx context.Context, publisher protocol.PublisherID) ([]Report, error) {
	records, err := s.records(ctx, publisher)
	if err != nil {
		return nil, err
	}
	refusals, err := s.refusals(ctx, publisher)
	if err != nil {
		return nil, err
	}
	publishers, err := s.publishers(ctx, publisher)
	if err != nil {
		return nil, err
	}
	probers, err := health.FreshProbers(ctx, s.store, s.now())
	if err != nil {
		return nil, err
	}

	found := map[Ref]*Report{}
	reportOf := func(ref Ref) *Report {
		if found[ref] == nil {
			found[ref] = &Report{Server: Server{Ref: ref}}
		}
		return found[ref]
	}
	for _, r := range records {
		if !r.Value.ghost() {
			reportOf(r.Value.Ref).Server = r.Value
		}
	}
	for _, refusal := range refusals {
		if report := reportOf(refusal.Ref); report.Server.outdatedBy(refusal) {
			report.Refusal, report.Server.Instance = &refusal, cmp.Or(report.Server.Instance, refusal.Instance)
		}
	}
	for _, p := range publishers {
		for id := range p.Flags {
			reportOf(Ref{p.ID, id})
		}
	}

	now := s.now()
	reports := make([]Report, 0, len(found))
	for ref, report := range found {
		p := publishers[ref.Publisher]
		report.State, report.PublisherName = s.stateOf(&report.Server, &p, now), p.Name
		report.Explanation = s.explain(report, &p, probers)
		reports = append(reports, *report)
	}
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(a.PublisherName, b.PublisherName), cmp.Compare(a.Server.Publisher, b.Server.Publisher),
			cmp.Compare(a.Server.Instance, b.Server.Instance), cmp.Compare(a.Server.ID, b.Server.ID))
	})
	return reports, nil
}

// outdatedBy reports whether the refusal is later news than the record.
func (s *Server) outdatedBy(r Refusal) bool {
	if s.EndedBy == CauseClosed {
		return r.Last > s.Ended
	}
	return r.Last > s.Updated || r.Last == s.Updated && s.Slot == 0
}

func (s *Servers) publishers(ctx context.Context, only protocol.PublisherID) (map[protocol.PublisherID]registry.Publisher, error) {
	if only != "" {
		p, err := s.registry.Publisher(ctx, only)
		return map[protocol.PublisherID]registry.Publisher{only: p}, err
	}
	all, err := s.registry.Publishers(ctx)
	byID := make(map[protocol.PublisherID]registry.Publisher, len(all))
	for _, p := range all {
		byID[p.ID] = p
	}
	return byID, err
}

// Report returns one server's report, or not_found.
func (s *Servers) Report(ctx context.Context, ref Ref) (Report, error) {
	reports, err := s.Reports(ctx, ref.Publisher)
	if i := slices.IndexFunc(reports, func(r Report) bool { return r.Server.Ref == ref }); i >= 0 {
		return reports[i], nil
	}
	if err == nil {
		err = protocol.Refuse(protocol.CodeNotFound, "there is no such server")
	}
	return Report{}, err
}

// Public returns what the server's operator may see.
func (r Report) Public() protocol.MeServer {
	public := protocol.MeServer{
		ID: r.Server.ID, Instance: r.Server.Instance, Listed: r.Listed, Probe: r.Probe, Reachable: r.Reachable(),
		Hidden: r.Flags.Hidden, HiddenReason: r.Flags.Reason, Trusted: r.Flags.Trusted, Updated: r.Server.Updated,
		Name: r.Server.Game.Name, Players: r.Server.Game.Players, MaxPlayers: r.Server.Game.MaxPlayers,
		Explanation: r.Explanation,
	}
	if !r.Server.ghost() {
		public.KeyID = r.Server.Key.ID()
	} else if r.Refusal != nil {
		public.KeyID = r.Refusal.Key
	}
	return public
}
