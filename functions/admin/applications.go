package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/web/html"
)

const applicationsPath = home + "/applications"

func (s *site) applicationsSection() section {
	return section{
		label: "Applications",
		pages: []page{
			newPage(s, applicationsPath, "Applications", "applications.html", s.listApplications),
			newPage(s, applicationsPath+"/{application}", "Application", "application.html", s.showApplication,
				action{name: "approve", do: s.approve},
				action{name: "deny", do: s.deny, ask: s.askToDeny}),
		},
		concerns: s.applicationConcerns,
	}
}

func (s *site) applicationConcerns(v *visit) ([]concern, error) {
	batch, err := s.Registry.ApplicationBatch(v.ctx, "")
	pending := slices.DeleteFunc(batch.Records, func(a registry.Application) bool { return a.Status != protocol.Pending })
	c := concern{Text: atLeast(batch.Next != "") + html.Count(len(pending), "application") + " to decide", Path: applicationsPath + "?show=pending"}
	switch {
	case len(pending) > 0:
		oldest := slices.MinFunc(pending, func(a, b registry.Application) int { return cmp.Compare(a.Created, b.Created) })
		c.Detail = oldest.Name + " has waited longest."
	case batch.Next != "":
		c.Text, c.Detail = "Applications may be waiting", "There are more than the overview reads."
	default:
		return nil, err
	}
	return []concern{c}, nil
}

func (s *site) listApplications(v *visit) (l listing[registry.Application], err error) {
	filters := []string{string(protocol.Pending), string(protocol.Approved), string(protocol.Denied), string(protocol.Withdrawn)}
	search, err := parseSearch(v.r.URL.Query(), filters...)
	if err != nil {
		return l, err
	}
	batch, err := s.Registry.ApplicationBatch(v.ctx, search.Cursor)
	found := slices.DeleteFunc(batch.Records, func(a registry.Application) bool {
		return search.Show != "" && search.Show != string(a.Status) || !search.finds(string(a.ID), a.Name, string(a.PublicKey.ID()),
			a.PublicKey.String(), a.Contact.DiscordID, a.Contact.DiscordName, a.Contact.Email, a.Note)
	})
	// Those that wait come first, the longest wait at the top; then the latest decisions.
	slices.SortStableFunc(found, func(a, b registry.Application) int {
		switch waitsA, waitsB := a.Status == protocol.Pending, b.Status == protocol.Pending; {
		case waitsA && waitsB:
			return cmp.Compare(a.Created, b.Created)
		case waitsA:
			return -1
		case waitsB:
			return 1
		}
		return cmp.Compare(b.Updated, a.Updated)
	})
	l = paginate(search, found, filters...)
	l.Beyond = search.from(batch.Next)
	return l, err
}

type applicationPage struct {
	registry.Application
	Background registry.Background // if it is pending
	Relatives  []registry.Relative
}

func applicationID(v *visit) protocol.ApplicationID {
	return protocol.ApplicationID(v.r.PathValue("application"))
}

func (s *site) showApplication(v *visit) (p applicationPage, err error) {
	if p.Application, err = s.Registry.Application(v.ctx, applicationID(v)); err != nil {
		return p, err
	}
	v.title = "Application of " + p.Name
	if p.Status == protocol.Pending {
		if p.Background, err = s.Registry.Background(v.ctx, p.Application); err != nil {
			return p, err
		}
	}
	p.Relatives, err = s.Registry.Relatives(v.ctx, p.Application)
	p.Relatives = p.Relatives[:min(len(p.Relatives), pageSize)]
	return p, err
}

func (s *site) approve(v *visit) (audit.Outcome, error) {
	quota, err := v.number("quota", 1, registry.MaxQuota)
	if err != nil {
		return audit.Outcome{}, err
	}
	verdict, err := s.Registry.Approve(v.ctx, v.actor(), applicationID(v), quota)
	return verdict.Outcome, err
}

// denialReason returns the form's reason, which unlike others may not be empty.
func denialReason(v *visit) (string, error) {
	reason, err := audit.CleanReason(v.field("reason"))
	if err == nil && reason == "" {
		err = protocol.BadField("reason", "is needed, so that the applicant knows what to change")
	}
	return reason, err
}

func (s *site) askToDeny(v *visit) (question, error) {
	a, err := s.Registry.Application(v.ctx, applicationID(v))
	if err != nil {
		return question{}, err
	}
	if a.Status != protocol.Pending {
		return question{}, protocol.Refuse(protocol.CodeConflict, "%s was %s already, by %s", a.ID, a.Status, a.DecidedBy)
	}
	_, err = denialReason(v)
	return question{
		Title:       fmt.Sprintf("Deny the application of %s?", a.Name),
		Consequence: "The applicant is shown your reason, and would have to apply again.",
		Button:      "Deny it",
	}, err
}

func (s *site) deny(v *visit) (audit.Outcome, error) {
	reason, err := denialReason(v)
	if err != nil {
		return audit.Outcome{}, err
	}
	verdict, err := s.Registry.Deny(v.ctx, v.actor(), applicationID(v), reason)
	return verdict.Outcome, err
}
