package admin

import (
	"slices"

	"github.com/opence-serverless/master/shared/servers/status"
)

const serversPath = home + "/servers"

func (h *handler) serversSection() section {
	return section{
		label: "Servers",
		pages: []page{
			newPage(h, serversPath, "Servers", "servers.html", h.listServers),
			newPage(h, publishersPath+"/{publisher}/servers/{server}", "Server", "server.html", h.showServer,
				action{name: "hide", run: h.onServer(h.hide)},
				action{name: "unhide", run: h.onServer(h.unhide)},
				action{name: "trust", run: h.onServer(h.trust)},
				action{name: "untrust", run: h.onServer(h.untrust)},
				action{name: "probe", run: h.onServer(h.probeAgain)}),
		},
	}
}

// The filters of the servers page.
const (
	showListed   = "listed"
	showUnlisted = "live but unlisted"
	showNotLive  = "not live"
	showHidden   = "hidden"
	showTrusted  = "trusted"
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
		return r.Flags.Hidden
	case showTrusted:
		return r.Flags.Trusted
	}
	return true
}

func (h *handler) listServers(req *request) (l results[status.Report], err error) {
	filters := []string{showListed, showUnlisted, showNotLive, showHidden, showTrusted}
	search, err := parseSearch(req.raw.URL.Query(), filters...)
	if err != nil {
		return l, err
	}
	reports, err := req.reports()
	found := slices.DeleteFunc(slices.Clone(reports), func(r status.Report) bool {
		server := &r.Server
		fields := []string{string(server.ID), string(server.Instance), server.Game.Name, server.Game.Map, server.Region,
			string(server.Publisher), r.PublisherName}
		if server.Source.IsValid() {
			fields = append(fields, server.Source.String(), server.Target.String())
		}
		return !matchesFilter(search.Show, &r) || !search.matches(fields...)
	})
	return paginate(search, found, filters...), err
}
