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
	records, refusals, err := s.readServers(ctx, publisher)
	if err != nil {
		return nil, err
	}
	var publishers []store.Record[registry.Publisher]
	if publisher == "" {
		publishers, err = s.registry.FlaggedPublishers(ctx, publishersOf(records, refusals))
	} else {
		publishers = make([]store.Record[registry.Publisher], 1)
		publishers[0].Value, err = s.registry.Publisher(ctx, publisher)
	}
	if err != nil {
		return nil, err
	}
	return s.report(ctx, records, refusals, publishers)
}

// LiveReports is Reports of every live server. It reads only their publishers.
func (s *Reporter) LiveReports(ctx context.Context) ([]Report, error) {
	records, refusals, err := s.readServers(ctx, "")
	if err != nil {
		return nil, err
	}
	now := s.now()
	records = slices.DeleteFunc(records, func(server servers.Server) bool { return !server.Live(now) })
	publishers, err := s.registry.PublishersByID(ctx, publishersOf(records, nil))
	if err != nil {
		return nil, err
	}
	reports, err := s.report(ctx, records, refusals, publishers)
	return slices.DeleteFunc(reports, func(r Report) bool { return !r.Live }), err
}

func (s *Reporter) readServers(
	ctx context.Context, publisher protocol.PublisherID,
) ([]servers.Server, []servers.Refusal, error) {
	records, err := s.servers.All(ctx, publisher)
	if err != nil {
		return nil, nil, err
	}
	refusals, err := s.servers.Refusals(ctx, publisher)
	return records, refusals, err
}

func publishersOf(records []servers.Server, refusals []servers.Refusal) registry.IDs {
	ids := registry.IDs{}
	for i := range records {
		ids[records[i].Publisher] = true
	}
	for i := range refusals {
		ids[refusals[i].Publisher] = true
	}
	return ids
}

// report returns the report of each server that has one of the records or refusals, or a flag of one of the publishers.
func (s *Reporter) report(
	ctx context.Context, records []servers.Server, refusals []servers.Refusal, stored []store.Record[registry.Publisher],
) ([]Report, error) {
	publishers := make(servers.Publishers, len(stored))
	for i := range stored {
		publishers[stored[i].Value.ID] = &stored[i].Value
	}
	probers, err := health.FreshProbers(ctx, s.store, s.now())
	if err != nil {
		return nil, err
	}

	rules, err := s.servers.NameRules(ctx)
	if err != nil {
		return nil, err
	}

	found := make(map[servers.Ref]*Report, len(records))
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
	missing := new(registry.Publisher)
	publisherOf := func(ref servers.Ref) *registry.Publisher { return cmp.Or(publishers[ref.Publisher], missing) }
	var listed []*servers.Server
	for ref, report := range found {
		p := publisherOf(ref)
		report.State, report.PublisherName = s.servers.StateOf(&report.Server, p, rules, now), p.Name
		if report.Listed {
			listed = append(listed, &report.Server)
		}
	}
	doubts, sharing := servers.Doubts(listed), sharingPorts(listed)
	for ref, report := range found {
		if report.Listed {
			report.Doubt, report.sharesPort = doubts[ref.ID], sharing[ref] && report.Reachable()
		}
		report.Explanation = s.explain(report, publisherOf(ref), probers)
	}
	return inOrder(found), nil
}

// inOrder sorts reports by publisher and instance, in any case.
func inOrder(found map[servers.Ref]*Report) []Report {
	type sortable struct {
		*Report
		name, instance string
	}
	rows := make([]sortable, 0, len(found))
	for _, r := range found {
		rows = append(rows, sortable{r, strings.ToLower(r.PublisherName), strings.ToLower(string(r.Server.Instance))})
	}
	slices.SortFunc(rows, func(a, b sortable) int {
		return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.Server.Publisher, b.Server.Publisher),
			strings.Compare(a.instance, b.instance), cmp.Compare(a.Server.ID, b.Server.ID))
	})
	reports := make([]Report, len(rows))
	for i, row := range rows {
		reports[i] = *row.Report
	}
	return reports
}

// refusedSince reports whether the refusal came after the last change to the record.
func refusedSince(s *servers.Server, r servers.Refusal) bool {
	if s.EndedBy == servers.CauseClosed {
		return r.Last > s.Ended
	}
	return r.Last > s.Updated || r.Last == s.Updated && s.Slot == 0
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
