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
	OnlyInHistory bool // it has a history, and no record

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
	if publisher == "" {
		all, err := s.Batch(ctx, "", 0)
		return all.Records, err
	}
	p, err := s.registry.Publisher(ctx, publisher)
	if err != nil {
		return nil, err
	}
	return s.ReportsOf(ctx, []registry.Publisher{p})
}

// ReportsOf is Reports of each of the given publishers.
func (s *Reporter) ReportsOf(ctx context.Context, publishers []registry.Publisher) ([]Report, error) {
	var records []servers.Server
	var refusals []servers.Refusal
	for _, p := range publishers {
		own, err := s.servers.All(ctx, p.ID)
		if err != nil {
			return nil, err
		}
		refused, err := s.servers.Refusals(ctx, p.ID)
		if err != nil {
			return nil, err
		}
		records, refusals = append(records, own...), append(refusals, refused...)
	}
	return s.report(ctx, records, refusals, publishers)
}

// Batch is Reports of the publishers that come after the given id. It stops at the end
// of the publisher with which it has read so many records. A limit of 0 is none.
func (s *Reporter) Batch(ctx context.Context, after protocol.PublisherID, limit int) (page store.Page[Report], err error) {
	records, span, err := s.servers.Batch(ctx, after, limit)
	if err != nil {
		return page, err
	}
	refusals, err := s.servers.RefusalsIn(ctx, span)
	if err != nil {
		return page, err
	}
	flagged, err := s.registry.Flagged(ctx, span)
	if err != nil {
		return page, err
	}
	publishers, err := s.registry.PublishersByID(ctx, publishersOf(records, refusals))
	if err != nil {
		return page, err
	}
	page.Next = string(span.Last)
	page.Records, err = s.report(ctx, records, refusals, registry.Distinct(publishers, flagged))
	return page, err
}

func publishersOf(records []servers.Server, refusals []servers.Refusal) (ids []protocol.PublisherID) {
	for i := range records {
		ids = append(ids, records[i].Publisher)
	}
	for i := range refusals {
		ids = append(ids, refusals[i].Publisher)
	}
	return ids
}

// report returns the report of each server that has one of the records or refusals, or a flag of one of the publishers.
func (s *Reporter) report(
	ctx context.Context, records []servers.Server, refusals []servers.Refusal, stored []registry.Publisher,
) ([]Report, error) {
	publishers := make(servers.Publishers, len(stored))
	for i := range stored {
		publishers[stored[i].ID] = &stored[i]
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
		for id, flags := range p.Flags {
			if flags.Decided() {
				reportOf(servers.Ref{Publisher: p.ID, ID: id})
			}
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

// Report returns the report of a server that Reports has, or that the history has, or not_found.
func (s *Reporter) Report(ctx context.Context, ref servers.Ref) (Report, error) {
	reports, err := s.Reports(ctx, ref.Publisher)
	if err != nil {
		return Report{}, err
	}
	i := slices.IndexFunc(reports, func(r Report) bool { return r.Server.Ref == ref })
	if i >= 0 && !reports[i].Server.IsCloseMarker() {
		return reports[i], nil
	}
	past, err := s.PastReports(ctx, func(past servers.PastServer) bool { return past.Ref == ref })
	switch {
	case err != nil:
		return Report{}, err
	case i >= 0 && (len(past) == 0 || reports[i].Refusal != nil):
		reports[i].OnlyInHistory = len(past) > 0
		return reports[i], nil
	case len(past) > 0:
		return past[0], nil
	}
	return Report{}, protocol.Refuse(protocol.CodeNotFound, "there is no such server")
}

// PastReports returns reports of the history's servers that match and have no record, for the first 100 that match.
func (s *Reporter) PastReports(ctx context.Context, matches func(servers.PastServer) bool) ([]Report, error) {
	const most = 100
	past, err := s.servers.Past(ctx)
	past = slices.DeleteFunc(past, func(p servers.PastServer) bool { return !matches(p) })
	if err != nil || len(past) == 0 {
		return nil, err
	}
	refs := make([]servers.Ref, min(len(past), most))
	for i := range refs {
		refs[i] = past[i].Ref
	}
	records, err := s.servers.Get(ctx, refs...)
	if err != nil {
		return nil, err
	}
	var gone []servers.Server
	for i := range records {
		if records[i].IsCloseMarker() {
			gone = append(gone, past[i].AsRecord())
		}
	}
	publishers, err := s.registry.PublishersByID(ctx, publishersOf(gone, nil))
	if err != nil {
		return nil, err
	}
	reports, err := s.report(ctx, gone, nil, publishers)
	reports = slices.DeleteFunc(reports, func(r Report) bool { // it adds the publishers' other flagged servers
		return !slices.ContainsFunc(gone, func(server servers.Server) bool { return server.Ref == r.Server.Ref })
	})
	for i := range reports {
		reports[i].OnlyInHistory = true
	}
	return reports, err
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
