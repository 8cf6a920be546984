// Package status explains why a server is, or is not, on the list, and what its operator
// can do about it. The API, Discord, the admin pages and the command line all show its reports.
package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Report is all that the master knows of one server. Server holds addresses,
// and Refusal may name another publisher's server: both are for admins. Public is for its operator.
type Report struct {
	servers.State
	Server        servers.Server // if every publish was refused, only its Ref, Instance, name, host key and Source
	PublisherName string
	Refusal       *servers.Refusal // the last, if no publish has been taken since
	Doubt         servers.Doubt    // why its numbers can't be true, if it is listed and they can't
	Explanation   protocol.Explanation

	sharesPort bool
}

// Reporter makes reports.
type Reporter struct {
	store    store.Store
	now      func() time.Time
	registry *registry.Registry
	servers  *servers.Servers
}

// New returns a reporter on the given servers.
func New(s store.Store, now func() time.Time, r *registry.Registry, all *servers.Servers) *Reporter {
	return &Reporter{store: s, now: now, registry: r, servers: all}
}

// Reports returns a publisher's servers, or with "", everyone's: those that
// have a record, a recent refusal or a flag. They come by publisher and instance.
func (s *Reporter) Reports(ctx context.Context, publisher protocol.PublisherID) ([]Report, error) {
	records, err := s.servers.All(ctx, publisher)
	if err != nil {
		return nil, err
	}
	refusals, err := s.servers.Refusals(ctx, publisher)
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

	rules, err := s.servers.NameRules(ctx)
	if err != nil {
		return nil, err
	}

	found := map[servers.Ref]*Report{}
	reportOf := func(ref servers.Ref) *Report {
		if found[ref] == nil {
			found[ref] = &Report{Server: servers.Server{Ref: ref}}
		}
		return found[ref]
	}
	for _, server := range records {
		reportOf(server.Ref).Server = server
	}
	for _, refusal := range refusals {
		if report := reportOf(refusal.Ref); refusedSince(&report.Server, refusal) {
			report.Refusal, report.Server.Instance = &refusal, cmp.Or(report.Server.Instance, refusal.Instance)
			if server := &report.Server; server.IsCloseMarker() {
				server.Game.Name, server.Game.HostKey, server.Source = refusal.Name, refusal.HostKey, refusal.Source
			}
		}
	}
	for _, p := range publishers {
		for id := range p.Flags {
			reportOf(servers.Ref{Publisher: p.ID, ID: id})
		}
	}

	now := s.now()
	publisherOf := func(ref servers.Ref) *registry.Publisher {
		return cmp.Or(publishers[ref.Publisher], &registry.Publisher{})
	}
	var listed []*servers.Server
	for ref, report := range found {
		p := publisherOf(ref)
		report.State, report.PublisherName = s.servers.StateOf(&report.Server, p, rules, now), p.Name
		if report.Listed {
			listed = append(listed, &report.Server)
		}
	}
	doubts, sharing := servers.Doubts(listed), sharingPorts(listed)
	reports := make([]Report, 0, len(found))
	for ref, report := range found {
		if report.Listed {
			report.Doubt, report.sharesPort = doubts[ref.ID], sharing[ref] && report.Reachable()
		}
		report.Explanation = s.explain(report, publisherOf(ref), probers)
		reports = append(reports, *report)
	}
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(compareText(a.PublisherName, b.PublisherName), cmp.Compare(a.Server.Publisher, b.Server.Publisher),
			compareText(a.Server.Instance, b.Server.Instance), cmp.Compare(a.Server.ID, b.Server.ID))
	})
	return reports, nil
}

func compareText[T ~string](a, b T) int {
	return cmp.Compare(strings.ToLower(string(a)), strings.ToLower(string(b)))
}

// refusedSince reports whether the refusal came after the last change to the record.
func refusedSince(s *servers.Server, r servers.Refusal) bool {
	if s.EndedBy == servers.CauseClosed {
		return r.Last > s.Ended
	}
	return r.Last > s.Updated || r.Last == s.Updated && s.Slot == 0
}

// publishers returns one publisher, or with "", all of them.
func (s *Reporter) publishers(ctx context.Context, only protocol.PublisherID) (servers.Publishers, error) {
	if only != "" {
		p, err := s.registry.Publisher(ctx, only)
		return servers.Publishers{only: &p}, err
	}
	all, err := s.registry.Publishers(ctx)
	byID := make(servers.Publishers, len(all))
	for _, p := range all {
		byID[p.ID] = &p
	}
	return byID, err
}

// Report returns one server's report, or not_found.
func (s *Reporter) Report(ctx context.Context, ref servers.Ref) (Report, error) {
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
		Hidden: r.Hidden(), HiddenReason: r.HiddenReason(r.Server.ID),
		Trusted: r.Flags.Trusted, Updated: r.Server.Updated,
		Name: r.Server.Game.Name, Players: r.Server.Game.Players, MaxPlayers: r.Server.Game.MaxPlayers,
		Explanation: r.Explanation,
	}
	if !r.Server.IsCloseMarker() {
		public.KeyID = r.Server.Key.ID()
	} else if r.Refusal != nil {
		public.KeyID = r.Refusal.Key
	}
	return public
}

// NeedsAttention reports whether the server is not listed, or is listed with something that its operator should know.
func (r Report) NeedsAttention() bool { return !r.Listed || r.Explanation.Cure != "" }
