package admin

import (
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/web/html"
)

// The filters of the servers page.
const (
	showListed   = "listed"
	showUnlisted = "live but unlisted"
	showNotLive  = "not live"
	showHidden   = "hidden"
	showTrusted  = "trusted"
	showDoubted  = "impossible numbers"
	showUnranked = "unranked"
)

func matchesFilter(filter string, r *status.Report) bool {
	switch filter {
	case showListed:
		return r.Listed
	case showUnlisted:
		return r.Live && !r.Listed
	case showNotLive:
		return !r.Live
	case showHidden:
		return r.Hidden()
	case showTrusted:
		return r.Flags.Trusted
	case showDoubted:
		return r.Doubt != ""
	case showUnranked:
		return r.Unranked
	}
	return true
}

func (h *handler) listServers(req *request) (l results[status.Report], err error) {
	filters := []string{showListed, showUnlisted, showNotLive, showHidden, showTrusted, showDoubted, showUnranked}
	search, err := parseSearch(req.raw.URL.Query(), filters...)
	if err != nil {
		return l, err
	}
	matching := func(reports []status.Report) []status.Report {
		return slices.DeleteFunc(reports, func(r status.Report) bool {
			return !matchesFilter(search.Show, &r) || search.Text != "" && !search.matches(searchedFields(&r)...)
		})
	}
	if search.wantsClosest() {
		closest, err := h.closestServers(req, search.Text)
		closest = matching(closest)
		if err != nil || len(closest) > 0 {
			return paginateClosest(search, closest, filters...), err
		}
	}
	batch, err := h.status.Batch(req.ctx, protocol.PublisherID(search.Cursor), servers.BatchSize)
	rows := matching(batch.Records)
	if err == nil && search.wantsClosest() && len(rows) == 0 {
		rows, err = h.status.PastReports(req.ctx, func(past servers.PastServer) bool {
			return search.matches(string(past.ID), past.Name)
		})
		rows = matching(rows)
	}
	return paginateBatch(search, rows, batch.Next, filters...), err
}

// closestServers returns the servers of the publishers that a text leads to, if the master has an index.
func (h *handler) closestServers(req *request, text string) ([]status.Report, error) {
	const mostPublishers = 10
	directory, err := h.registry.Directory(req.ctx)
	if err != nil || !directory.Indexed() {
		return nil, err
	}
	publishers, err := directory.Beginning(req.ctx, "", text, mostPublishers)
	if err != nil {
		return nil, err
	}
	return h.status.ReportsOf(req.ctx, publishers)
}

// searchedFields returns the texts in which a search looks for a server.
func searchedFields(r *status.Report) []string {
	server := &r.Server
	fields := []string{string(server.ID), string(server.Instance), server.Game.Name, server.Game.Map, server.Region,
		string(server.Publisher), r.PublisherName, string(r.Public().KeyID)}
	if server.Source.IsValid() {
		fields = append(fields, server.Source.String())
	}
	if server.Target.IsValid() {
		fields = append(fields, server.Target.String())
	}
	if !server.IsCloseMarker() {
		fields = append(fields, server.Key.String(), string(server.Game.HostKey.ID()))
	}
	return fields
}

func (h *handler) doubtAlerts(req *request) ([]alert, error) {
	totals, err := req.totals()
	if totals.Doubted == 0 {
		return nil, err
	}
	return []alert{{
		Text:   html.Count(totals.Doubted, "server") + " with impossible numbers",
		Detail: "A game with more players than its maximum, or one that is listed twice, counts in no total or ranking.",
		Path:   serversPath + search{Show: showDoubted}.link(),
	}}, nil
}
