package admin

import (
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
)

const applicationsPath = home + "/applications"

func (h *handler) applicationsSection() section {
	return section{
		label: "Applications",
		pages: []page{
			newPage(h, applicationsPath, "Applications", "applications.html", h.listApplications,
				action{name: "decide", run: h.decideSeveral, confirm: h.confirmSeveral}),
			newPage(h, applicationsPath+"/{application}", "Application", "application.html", h.showApplication,
				action{name: "approve", run: h.approve},
				action{name: "deny", run: h.deny, confirm: h.confirmDeny}),
		},
		alerts: h.applicationAlerts,
	}
}

type applicationPage struct {
	applications.Application
	Background applications.Background // set only while the application is pending
	Relatives  []applications.Relative
}

func applicationID(req *request) protocol.ApplicationID {
	return protocol.ApplicationID(req.raw.PathValue("application"))
}

func (h *handler) showApplication(req *request) (p applicationPage, err error) {
	p.Application, err = h.applications.Get(req.ctx, applicationID(req))
	if err != nil {
		return p, err
	}
	req.title = "Application of " + p.Name
	if p.Status == protocol.Pending {
		p.Background, err = h.applications.Background(req.ctx, p.Application)
		if err != nil {
			return p, err
		}
	}
	p.Relatives, err = h.applications.Relatives(req.ctx, p.Application)
	p.Relatives = p.Relatives[:min(len(p.Relatives), pageSize)]
	return p, err
}

func (h *handler) approve(req *request) (audit.Outcome, error) {
	quota, err := req.number("quota", 1, registry.MaxQuota)
	if err != nil {
		return audit.Outcome{}, err
	}
	decided, err := h.applications.Approve(req.ctx, req.actor(), applicationID(req), quota)
	req.actedOn = decided.Application.Name
	return decided.Outcome, err
}

func (h *handler) confirmDeny(req *request) (confirmation, error) {
	a, err := h.applications.Get(req.ctx, applicationID(req))
	if err != nil {
		return confirmation{}, err
	}
	if a.Status != protocol.Pending {
		return confirmation{}, protocol.Refuse(protocol.CodeConflict, "%s was %s already, by %s", a.ID, a.Status, a.DecidedBy)
	}
	_, err = applications.CleanDenial(req.field("reason"))
	return confirmation{
		Title:       fmt.Sprintf("Deny the application of %s?", a.Name),
		Consequence: "The applicant is shown your reason, and would have to apply again.",
		Button:      "Deny it",
	}, err
}

func (h *handler) deny(req *request) (audit.Outcome, error) {
	decided, err := h.applications.Deny(req.ctx, req.actor(), applicationID(req), req.field("reason"))
	req.actedOn = decided.Application.Name
	return decided.Outcome, err
}
