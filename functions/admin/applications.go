package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/web/html"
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

func (h *handler) applicationAlerts(req *request) ([]alert, error) {
	batch, err := h.applications.Page(req.ctx, "")
	pending := slices.DeleteFunc(batch.Records, func(a applications.Application) bool { return a.Status != protocol.Pending })
	waiting := alert{
		Text: atLeast(batch.Next != "") + html.Count(len(pending), "application") + " to decide",
		Path: applicationsPath + "?show=pending",
	}
	switch {
	case len(pending) > 0:
		oldest := slices.MinFunc(pending, func(a, b applications.Application) int { return cmp.Compare(a.Created, b.Created) })
		waiting.Detail = oldest.Name + " has waited longest."
	case batch.Next != "":
		waiting.Text, waiting.Detail = "Applications may be waiting", "There are more than the overview reads."
	default:
		return nil, err
	}
	return []alert{waiting}, nil
}

type applicationsPage struct {
	results[applications.Application]
	ticked []string // in a form that was refused
}

// AnyPending reports whether a row can be decided. Those come first.
func (p applicationsPage) AnyPending() bool {
	return len(p.Rows) > 0 && p.Rows[0].Status == protocol.Pending
}

// Ticked reports whether an application's box should be ticked.
func (p applicationsPage) Ticked(id protocol.ApplicationID) bool {
	return slices.Contains(p.ticked, string(id))
}

func (h *handler) listApplications(req *request) (l applicationsPage, err error) {
	filters := []string{string(protocol.Pending), string(protocol.Approved), string(protocol.Denied),
		string(protocol.Withdrawn)}
	search, err := parseSearch(req.raw.URL.Query(), filters...)
	if err != nil {
		return l, err
	}
	batch, err := h.applications.Page(req.ctx, search.Cursor)
	found := slices.DeleteFunc(batch.Records, func(a applications.Application) bool {
		return search.Show != "" && search.Show != string(a.Status) ||
			!search.matches(string(a.ID), a.Name, string(a.PublicKey.ID()),
				a.PublicKey.String(), a.Contact.DiscordID, a.Contact.DiscordName, a.Contact.Email, a.Note)
	})
	// Pending applications come first, oldest at the top; then the latest decisions.
	slices.SortStableFunc(found, func(a, b applications.Application) int {
		pendingA, pendingB := a.Status == protocol.Pending, b.Status == protocol.Pending
		switch {
		case pendingA && pendingB:
			return cmp.Compare(a.Created, b.Created)
		case pendingA:
			return -1
		case pendingB:
			return 1
		}
		return cmp.Compare(b.Updated, a.Updated)
	})
	l = applicationsPage{results: paginate(search, found, filters...), ticked: req.form["application"]}
	l.NextBatch = search.linkFrom(batch.Next)
	return l, err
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
	verdict, err := h.applications.Approve(req.ctx, req.actor(), applicationID(req), quota)
	req.actedOn = verdict.Application.Name
	return verdict.Outcome, err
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
	verdict, err := h.applications.Deny(req.ctx, req.actor(), applicationID(req), req.field("reason"))
	req.actedOn = verdict.Application.Name
	return verdict.Outcome, err
}
