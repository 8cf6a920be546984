package admin

import (
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
)

const serversPath = home + "/servers"

func (h *handler) serversSection() section {
	return section{
		label:  "Servers",
		alerts: h.doubtAlerts,
		pages: []page{
			newPage(h, serversPath, "Servers", "servers.html", h.listServers),
			newPage(h, publishersPath+"/{publisher}/servers/{server}", "Server", "server.html", h.showServer,
				action{name: "hide", run: h.onServer(h.hide), unchanged: h.serverUnchanged},
				action{name: "unhide", run: h.onServer(h.unhide), unchanged: h.serverUnchanged},
				action{name: "unrank", run: h.onServer(h.unrank), unchanged: h.serverUnchanged},
				action{name: "rank", run: h.onServer(h.rank), unchanged: h.serverUnchanged},
				action{name: "trust", run: h.onServer(h.trust), unchanged: h.serverUnchanged},
				action{name: "untrust", run: h.onServer(h.untrust), unchanged: h.serverUnchanged},
				action{name: "probe", run: h.onServer(h.probeAgain)}),
		},
	}
}

type serverPage struct {
	status.Report
	Published bool // a publish of this server was accepted, so there is a record
	CanProbe  bool
	Probing   bool // the master probes at all
	PastNames []servers.PastName
	SameGame  []servers.Server // the others that a hide would cover
}

func (h *handler) loadServer(req *request) (status.Report, error) {
	ref := servers.Ref{
		Publisher: protocol.PublisherID(req.raw.PathValue("publisher")), ID: protocol.ServerID(req.raw.PathValue("server")),
	}
	if !ref.Publisher.Valid() || !ref.ID.Valid() {
		return status.Report{}, protocol.Refuse(protocol.CodeNotFound, "there is no such server")
	}
	return h.status.Report(req.ctx, ref)
}

func (h *handler) showServer(req *request) (serverPage, error) {
	r, err := h.loadServer(req)
	req.title, req.seen = serverName(r), fingerprint(r.Flags)
	page := serverPage{
		Report: r, Published: len(r.Server.Listing) > 0, Probing: h.settings.Probe,
		CanProbe: r.Live && h.settings.Probe && !r.Flags.Trusted,
	}
	if err != nil {
		return page, err
	}
	page.PastNames, err = h.servers.PastNames(req.ctx, &r.Server)
	if err != nil {
		return page, err
	}
	page.SameGame, err = h.servers.SameGame(req.ctx, &r.Server)
	return page, err
}

func (h *handler) serverUnchanged(req *request) error {
	p, err := h.registry.Publisher(req.ctx, protocol.PublisherID(req.raw.PathValue("publisher")))
	if err != nil {
		return err
	}
	flags := p.Flags[protocol.ServerID(req.raw.PathValue("server"))]
	return req.checkSeen("this server", fingerprint(flags.At(h.now())))
}

// onServer runs an operation on the server of the page.
func (h *handler) onServer(run func(*request, servers.Ref) (audit.Outcome, error)) actionFunc {
	return func(req *request) (outcome audit.Outcome, err error) {
		r, err := h.loadServer(req)
		if err != nil {
			return outcome, err
		}
		req.actedOn = serverName(r)
		if err := h.checkNotMoved(req, &r.Server); err != nil {
			return outcome, err
		}
		outcome, err = run(req, r.Server.Ref)
		if err != nil {
			return outcome, err
		}
		if _, err := h.loadServer(req); protocol.CodeOf(err) == protocol.CodeNotFound {
			req.path = publishersPath + "/" + string(r.Server.Publisher) // its flag was all that was left of it
		}
		return outcome, nil
	}
}

// checkNotMoved refuses the old record of a server whose key has gone to another publisher,
// and has published there. A flag set on the old record would not reach the running server.
func (h *handler) checkNotMoved(req *request, server *servers.Server) error {
	owner, err := h.registry.KeyHolder(req.ctx, server.Key.ID())
	var moved status.Report
	if err == nil && owner.Publisher != server.Publisher {
		moved, err = h.status.Report(req.ctx, servers.Ref{Publisher: owner.Publisher, ID: server.ID})
	}
	if err != nil && protocol.CodeOf(err) != protocol.CodeNotFound {
		return err
	}
	if moved.Server.Updated > server.Updated {
		return protocol.Refuse(protocol.CodeConflict,
			"server %s now belongs to %s: find it among that publisher's servers", server.ID, owner.Publisher)
	}
	return nil
}

func (h *handler) hide(req *request, ref servers.Ref) (audit.Outcome, error) {
	length, err := registry.ParseLength(req.field("length"))
	if err != nil {
		return audit.Outcome{}, err
	}
	return h.servers.Hide(req.ctx, req.actor(), ref, req.field("reason"), length)
}

func (h *handler) unrank(req *request, ref servers.Ref) (audit.Outcome, error) {
	return h.servers.SetUnranked(req.ctx, req.actor(), ref, true)
}

func (h *handler) rank(req *request, ref servers.Ref) (audit.Outcome, error) {
	return h.servers.SetUnranked(req.ctx, req.actor(), ref, false)
}

func (h *handler) unhide(req *request, ref servers.Ref) (audit.Outcome, error) {
	return h.servers.Unhide(req.ctx, req.actor(), ref)
}

func (h *handler) trust(req *request, ref servers.Ref) (audit.Outcome, error) {
	return h.servers.SetTrusted(req.ctx, req.actor(), ref, true)
}

func (h *handler) untrust(req *request, ref servers.Ref) (audit.Outcome, error) {
	return h.servers.SetTrusted(req.ctx, req.actor(), ref, false)
}

func (h *handler) probeAgain(req *request, ref servers.Ref) (audit.Outcome, error) {
	return h.servers.ProbeAgain(req.ctx, ref)
}
