package admin

import (
	"errors"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/web/html"
)

// selection is the form that decides several applications at once.
type selection struct {
	ids     []protocol.ApplicationID
	approve bool
	reason  string // of a denial
}

func parseSelection(req *request) (s selection, err error) {
	for _, id := range req.form["application"] {
		s.ids = append(s.ids, protocol.ApplicationID(id))
	}
	switch verdict := req.field("verdict"); {
	case len(s.ids) == 0 || len(s.ids) > pageSize:
		err = protocol.Refuse(protocol.CodeSchema, "tick from 1 to %d applications", pageSize)
	case verdict == "approve":
		s.approve = true
	case verdict == "deny":
		s.reason, err = applications.CleanDenial(req.field("reason"))
	default:
		err = protocol.BadField("verdict", "must be approve or deny")
	}
	return s, err
}

func (h *handler) confirmSeveral(req *request) (c confirmation, err error) {
	s, err := parseSelection(req)
	if err != nil {
		return c, err
	}
	c = confirmation{Button: "Approve", Consequence: "Each of these becomes a publisher.", HideFields: true, Reversible: true}
	if !s.approve {
		c.Button, c.Reversible = "Deny", false
		c.Consequence = fmt.Sprintf("Each of these applicants is shown your reason, %q, and would have to apply "+
			"again.", s.reason)
	}
	c.Title = fmt.Sprintf("%s %s?", c.Button, html.Count(len(s.ids), "application"))
	for _, id := range s.ids {
		a, err := h.applications.Get(req.ctx, id)
		if err != nil {
			return c, err
		}
		item := a.Name
		switch {
		case a.Status != protocol.Pending:
			item += fmt.Sprintf(": %s already, so it will be left out", a.Status)
		case s.approve && a.Proven:
			item += fmt.Sprintf(": quota %d", h.applications.QuotaFor(a))
		case s.approve:
			item += fmt.Sprintf(": quota %d, with no proof of key", h.applications.QuotaFor(a))
		}
		c.Items = append(c.Items, item)
	}
	return c, nil
}

func (h *handler) decideSeveral(req *request) (audit.Outcome, error) {
	s, err := parseSelection(req)
	if err != nil {
		return audit.Outcome{}, err
	}
	decided, refusals, err := applications.DecideEach(s.ids, func(id protocol.ApplicationID) (applications.Result, error) {
		if s.approve {
			return h.applications.Approve(req.ctx, req.actor(), id, 0)
		}
		return h.applications.Deny(req.ctx, req.actor(), id, s.reason)
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	if len(decided) == 0 {
		return audit.Outcome{}, errors.Join(refusals...)
	}
	var names, warnings []string
	for _, refusal := range refusals {
		warnings = append(warnings, refusal.Error())
	}
	for _, result := range decided {
		names = append(names, result.Application.Name)
		if result.Warning != "" {
			warnings = append(warnings, result.Application.Name+": "+result.Warning)
		}
	}
	summary := fmt.Sprintf("%s %s: %s",
		decided[0].Application.Status, html.Count(len(decided), "application"), strings.Join(names, ", "))
	return audit.Outcome{Changed: true, Summary: summary, Warning: strings.Join(warnings, "; ")}, nil
}
