package admin

import (
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/web/html"
)

const disputesPath = home + "/disputes"

func (h *handler) disputesSection() section {
	return section{
		label:  "Disputes",
		pages:  []page{newPage(h, disputesPath, "Disputes", "disputes.html", h.listDisputes)},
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
	reports, err := req.reports()
	if err != nil {
		return nil, err
	}
	byRef := make(map[servers.Ref]status.Report, len(reports))
	for _, r := range reports {
		byRef[r.Server.Ref] = r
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

// isOpen reports whether one server still holds the key, and the other still wants it.
func (h *handler) isOpen(req *request, d dispute) (bool, error) {
	// A refusal that goes on is written again at each RefusalRefresh.
	stopped := h.now().Sub(time.Unix(d.Last, 0)) > 2*servers.RefusalRefresh
	if stopped || d.Refused.Live || !d.Holder.Live || d.Holder.Flags.Hidden {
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
