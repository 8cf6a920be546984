package admin

import (
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html"
)

const disputesPath = home + "/disputes"

func (h *handler) disputesSection() section {
	return section{
		label: "Disputes",
		pages: []page{newPage(h, disputesPath, "Disputes", "disputes.html", h.listDisputes,
			action{name: "dismiss", run: h.dismissDispute})},
		alerts: h.disputeAlerts,
	}
}

// dispute is two publishers' servers that published one host key.
type dispute struct {
	servers.Refusal
	Refused, Holder status.Report
	HolderGone      bool // the master no longer knows the holder
	Open            bool
}

// disputes returns the last day's disputes, the open ones first.
func (h *handler) disputes(req *request) ([]dispute, error) {
	refusals, err := h.servers.Disputes(req.ctx)
	if err != nil || len(refusals) == 0 {
		return nil, err
	}
	byRef, err := h.reportsOfParties(req, refusals)
	if err != nil {
		return nil, err
	}
	var open, over []dispute
	for _, refusal := range refusals {
		holder, known := byRef[refusal.Rival]
		d := dispute{Refusal: refusal, Refused: byRef[refusal.Ref], Holder: holder, HolderGone: !known}
		d.Open, err = h.isOpen(req, d)
		if err != nil {
			return nil, err
		}
		if d.Open {
			open = append(open, d)
		} else {
			over = append(over, d)
		}
	}
	return append(open, over...), nil
}

// reportsOfParties reads the servers of the publishers in the disputes, and no others.
func (h *handler) reportsOfParties(req *request, refusals []servers.Refusal) (map[servers.Ref]status.Report, error) {
	parties := map[protocol.PublisherID]bool{}
	for _, refusal := range refusals {
		parties[refusal.Publisher], parties[refusal.Rival.Publisher] = true, true
	}
	byRef := map[servers.Ref]status.Report{}
	for id := range parties {
		reports, err := h.status.Reports(req.ctx, id)
		if err := store.SkipDamage(req.ctx, err); err != nil && protocol.CodeOf(err) != protocol.CodeNotFound {
			return nil, err
		}
		for _, r := range reports {
			byRef[r.Server.Ref] = r
		}
	}
	return byRef, nil
}

// isOpen reports whether one server still holds the key, and the other still wants it.
func (h *handler) isOpen(req *request, d dispute) (bool, error) {
	// A holder gives the key up only to a hide, and not to a name rule.
	settled := d.Dismissed || d.Refused.Hidden() || d.Holder.Hide != nil
	if settled || d.Stopped(h.now()) || d.Refused.Live || !d.Holder.Live {
		return false, nil
	}
	for _, id := range []protocol.PublisherID{d.Publisher, d.Rival.Publisher} {
		if p, err := h.registry.Publisher(req.ctx, id); err != nil || h.registry.Standing(p).Status != protocol.Approved {
			return false, err
		}
	}
	return true, nil
}

func (h *handler) listDisputes(req *request) (l results[dispute], err error) {
	search, err := parseSearch(req.raw.URL.Query())
	if err != nil {
		return l, err
	}
	all, err := h.disputes(req)
	return paginate(search, all), err
}

func (h *handler) dismissDispute(req *request) (audit.Outcome, error) {
	refused := servers.Ref{
		Publisher: protocol.PublisherID(req.field("publisher")), ID: protocol.ServerID(req.field("server")),
	}
	if report, err := h.status.Report(req.ctx, refused); err == nil {
		req.actedOn = serverName(report)
	}
	return h.servers.DismissDispute(req.ctx, req.actor(), refused, protocol.ServerID(req.field("rival")))
}

func (h *handler) disputeAlerts(req *request) ([]alert, error) {
	all, err := h.disputes(req)
	if open := slices.DeleteFunc(all, func(d dispute) bool { return !d.Open }); len(open) > 0 {
		return []alert{{
			Text:   html.Count(len(open), "dispute") + " over a host key",
			Detail: "Two publishers have published the same game, and one is being refused.",
			Path:   disputesPath,
		}}, nil
	}
	return nil, err
}
