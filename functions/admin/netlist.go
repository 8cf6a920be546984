package admin

import (
	"errors"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/protocol"
)

const netlistPath = home + "/netlist"

func (h *handler) netlistSection() section {
	return section{
		label: "Netlist",
		pages: []page{newPage(h, netlistPath, "Netlist", "netlist.html", h.showNetlist,
			action{name: "set", run: h.setNetlistRule, unchanged: h.netlistRuleUnchanged},
			action{name: "remove", run: h.removeNetlistRule, unchanged: h.netlistRuleUnchanged},
			action{name: "publish", run: h.publishNetlist})},
		alerts: h.netlistAlerts,
	}
}

type netlistPage struct {
	netlist.Status
	Wanted, Forced bool
	NoTable        bool // no table of autonomous systems was fetched, so a rule on one has no effect
	Address        string
	Finding        *netlist.Finding
	BadAddress     string // why it can't be looked up
}

func (h *handler) showNetlist(req *request) (p netlistPage, err error) {
	p = netlistPage{
		Wanted: h.settings.NetlistWanted(), Forced: h.settings.NetlistForced(), NoTable: true,
		Address: req.raw.URL.Query().Get("address"),
	}
	p.Status, err = h.netlist.Status(req.ctx)
	if err != nil {
		return p, err
	}
	for _, source := range p.Sources {
		p.NoTable = p.NoTable && (source.Form != netlist.Table || source.Fetched == 0)
	}
	if p.Address == "" {
		return p, nil
	}
	finding, err := h.netlist.Find(req.ctx, p.Address)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		// Not a notice at the top, since the look-up scrolls to its own form.
		req.status, p.BadAddress = refusal.Code.Status(), sentence(refusal.Message)
		return p, nil
	}
	p.Finding = &finding
	return p, err
}

func (h *handler) netlistAlerts(req *request) (alerts []alert, err error) {
	if !h.settings.NetlistWanted() {
		return nil, nil
	}
	status, err := h.netlist.Status(req.ctx)
	for _, trouble := range status.Troubles(h.now()) {
		alerts = append(alerts, alert{
			Text: "The netlist needs an admin", Detail: sentence(trouble), Path: netlistPath, Urgent: true,
		})
	}
	return alerts, err
}

func (h *handler) netlistRuleUnchanged(req *request) error {
	target, err := netlist.ParseTarget(req.field("target"))
	if err != nil {
		return err
	}
	status, err := h.netlist.Status(req.ctx)
	i := slices.IndexFunc(status.Rules, func(r netlist.Rule) bool { return r.Target == target })
	if err != nil || i < 0 {
		return err
	}
	return req.checkSeen("this rule", fingerprint(status.Rules[i]))
}

func (h *handler) setNetlistRule(req *request) (audit.Outcome, error) {
	target, err := netlist.ParseTarget(req.field("target"))
	if err != nil {
		return audit.Outcome{}, err
	}
	return h.netlist.SetRule(req.ctx, req.actor(), netlist.Rule{
		Action: netlist.Action(req.field("verdict")), Target: target, Note: req.field("note"),
	})
}

func (h *handler) removeNetlistRule(req *request) (audit.Outcome, error) {
	target, err := netlist.ParseTarget(req.field("target"))
	if err != nil {
		return audit.Outcome{}, err
	}
	return h.netlist.RemoveRule(req.ctx, req.actor(), target)
}

func (h *handler) publishNetlist(req *request) (audit.Outcome, error) {
	return h.netlist.PublishHeld(req.ctx, req.actor(), req.field("build"))
}
