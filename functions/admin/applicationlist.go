package admin

import (
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/web/html"
)

func (h *handler) applicationAlerts(req *request) ([]alert, error) {
	backlog, err := h.applications.Backlog(req.ctx)
	if backlog.Count == 0 {
		return nil, err
	}
	return []alert{{
		Text:   atLeast(backlog.More) + html.Count(backlog.Count, "application") + " to decide",
		Detail: backlog.Oldest.Name + " has waited longest.", Path: applicationsPath + "?show=pending",
	}}, nil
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

var applicationFilters = []string{
	string(protocol.Pending), string(protocol.Approved), string(protocol.Denied), string(protocol.Withdrawn),
}

func (h *handler) listApplications(req *request) (applicationsPage, error) {
	search, err := parseSearch(req.raw.URL.Query(), applicationFilters...)
	if err != nil {
		return applicationsPage{}, err
	}
	found, err := h.findApplications(req, search)
	return applicationsPage{results: found, ticked: req.form["application"]}, err
}

// findApplications returns a page from the index where that serves, and otherwise from one batch of the store.
func (h *handler) findApplications(req *request, s search) (l results[applications.Application], err error) {
	directory, err := h.applications.Directory(req.ctx)
	if err != nil {
		return l, err
	}
	show := protocol.Status(s.Show)
	if s.wantsIndexPage(directory.Indexed()) && show != protocol.Approved {
		page, err := directory.InOrder(req.ctx, show, s.After, pageSize)
		return indexPage(s, page.Records, page.Next, applicationFilters...), err
	}
	if s.wantsClosest() && directory.Indexed() {
		closest, err := directory.Exactly(req.ctx, s.Text)
		closest = matchingApplications(closest, s)
		if err != nil || len(closest) > 0 {
			return paginateClosest(s, closest, applicationFilters...), err
		}
	}
	batch, err := h.applications.Page(req.ctx, s.Cursor)
	return paginateBatch(s, matchingApplications(batch.Records, s), batch.Next, applicationFilters...), err
}

// matchingApplications returns those that a search selects, in the page's order.
func matchingApplications(all []applications.Application, s search) []applications.Application {
	found := slices.DeleteFunc(all, func(a applications.Application) bool {
		return s.Show != "" && s.Show != string(a.Status) ||
			s.Text != "" && !s.matches(string(a.ID), a.Name, string(a.PublicKey.ID()),
				a.PublicKey.String(), a.Contact.DiscordID, a.Contact.DiscordName, a.Contact.Email, a.Note)
	})
	slices.SortFunc(found, applications.Compare)
	return found
}
