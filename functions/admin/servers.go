package admin

import (
	"slices"

	"github.com/opence-serverless/master/shared/servers/status"
)

const serversPath = home + "/servers"

func (s *site) serversSection() section {
	return section{
		label: "Servers",
		pages: []page{
			newPage(s, serversPath, "Servers", "servers.html", s.listServers),
			newPage(s, publishersPath+"/{publisher}/servers/{server}", "Server", "server.html", s.showServer,
				action{name: "hide", do: s.onServer(s.hide)},
				action{name: "unhide", do: s.onServer(s.unhide)},
				action{name: "trust", do: s.onServer(s.trust)},
				action{name: "untrust", do: s.onServer(s.untrust)},
				action{name: "probe", do: s.onServer(s.probeAgain)}),
		},
	}
}

// The filters of the servers' listing.
const (
	showListed   = "listed"
	showUnlisted = "live but unlisted"
	showNotLive  = "not live"
	showHidden   = "hidden"
	showTrusted  = "trusted"
)

func shows(filter string, r *status.Report) bool {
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

func (s *site) listServers(v *visit) (l listing[status.Report], err error) {
	filters := []string{showListed, showUnlisted, showNotLive, showHidden, showTrusted}
	search, err := parseSearch(v.r.URL.Query(), filters...)
	if err != nil {
		return l, err
	}
	reports, err := v.reports()
	found := slices.DeleteFunc(slices.Clone(reports), func(r status.Report) bool {
		server := &r.Server
		fields := []string{string(server.ID), string(server.Instance), server.Game.Name, server.Game.Map, server.Region, string(server.Publisher), r.PublisherName}
		if server.Source.IsValid() {
			fields = append(fields, server.Source.String(), server.Target.String())
		}
		return !shows(search.Show, &r) || !search.finds(fields...)
	})
	return paginate(search, found, filters...), err
}
