package admin

import (
	"errors"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/protocol"
)

const netlistPath = home + "/netlist"

func (s *site) netlistSection() section {
	return section{
		label: "Netlist",
		pages: []page{newPage(s, netlistPath, "Netlist", "netlist.html", s.showNetlist,
			action{name: "set", do: s.setNetlistRule},
			action{name: "remove", do: s.removeNetlistRule},
			action{name: "publish", do: s.publishNetlist})},
		concerns: s.netlistConcerns,
	}
}

type netlistPage struct {
	netlist.Status
	Wanted, Forced bool
	NoTable        bool // so a rule on a system has nothing to go by
	Asked          string
	Finding        *netlist.Finding
}

func (s *site) showNetlist(v *visit) (p netlistPage, err error) {
	p = netlistPage{Wanted: s.Settings.NetlistWanted(), Forced: s.Settings.NetlistForced(), NoTable: true, Asked: v.r.URL.Query().Get("address")}
	if p.Status, err = s.Netlist().Status(v.ctx); err != nil {
		return p, err
	}
	for _, source := range p.Sources {
		p.NoTable = p.NoTable && (source.Form != netlist.Table || source.Fetched == 0)
	}
	if p.Asked == "" {
		return p, nil
	}
	finding, err := s.Netlist().Find(v.ctx, p.Asked)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		v.refuse(refusal)
		return p, nil
	}
	p.Finding = &finding
	return p, err
}

func (s *site) netlistConcerns(v *visit) (concerns []concern, err error) {
	if !s.Settings.NetlistWanted() {
		return nil, nil
	}
	status, err := s.Netlist().Status(v.ctx)
	for _, trouble := range status.Troubles(s.Now()) {
		concerns = append(concerns, concern{Text: "The netlist needs an admin", Detail: sentence(trouble), Path: netlistPath, Urgent: true})
	}
	return concerns, err
}

func (s *site) setNetlistRule(v *visit) (audit.Outcome, error) {
	target, err := netlist.ParseTarget(v.field("target"))
	if err != nil {
		return audit.Outcome{}, err
	}
	return s.Netlist().SetRule(v.ctx, v.actor(), netlist.Rule{Verdict: netlist.Verdict(v.field("verdict")), Target: target, Note: v.field("note")})
}

func (s *site) removeNetlistRule(v *visit) (audit.Outcome, error) {
	target, err := netlist.ParseTarget(v.field("target"))
	if err != nil {
		return audit.Outcome{}, err
	}
	status, err := s.Netlist().Status(v.ctx)
	if i := slices.IndexFunc(status.Rules, func(r netlist.Rule) bool { return r.Target == target }); err == nil && i >= 0 {
		err = v.unchanged("this rule", fingerprint(status.Rules[i]))
	}
	if err != nil {
		return audit.Outcome{}, err
	}
	return s.Netlist().RemoveRule(v.ctx, v.actor(), target)
}

func (s *site) publishNetlist(v *visit) (audit.Outcome, error) {
	return s.Netlist().PublishHeld(v.ctx, v.actor(), v.field("build"))
}
