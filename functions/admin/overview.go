package admin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html"
)

func (h *handler) overviewSection() section {
	return section{
		label:  "Overview",
		pages:  []page{newPage(h, home, "Overview", "overview.html", h.overview)},
		alerts: h.outboxAlerts,
	}
}

type overviewPage struct {
	status.Totals
	Alerts []alert
	Pulses []pulseRow
	Recent []audit.Entry
}

type pulseRow struct {
	protocol.HealthPulse
	At int64 // 0 for never
}

func (h *handler) overview(req *request) (p overviewPage, err error) {
	report, err := h.monitor.Report(req.ctx)
	if err != nil {
		return p, err
	}
	for _, pulse := range report.Pulses {
		row := pulseRow{HealthPulse: pulse}
		if pulse.Age != nil {
			row.At = report.MasterTime - *pulse.Age
		}
		p.Pulses = append(p.Pulses, row)
	}
	p.Alerts = append(pulseAlerts(report.Pulses), h.gatherAlerts(req)...)
	urgent := slices.DeleteFunc(slices.Clone(p.Alerts), func(a alert) bool { return !a.Urgent })
	p.Alerts = slices.Concat(urgent, slices.DeleteFunc(p.Alerts, func(a alert) bool { return a.Urgent }))

	p.Totals, err = req.totals()
	if err != nil {
		return p, err
	}
	if leftOut := p.Listed - protocol.MaxListEntries; leftOut > 0 {
		p.Listed, p.Unlisted = protocol.MaxListEntries, p.Unlisted+leftOut
		p.Alerts = append(p.Alerts, alert{
			Text: "The list is full",
			Detail: fmt.Sprintf("It holds %d servers, and leaves out %s. Servers with impossible numbers are left out "+
				"first, then those that are not dedicated, then the emptiest.", p.Listed, html.Count(leftOut, "other")),
		})
	}

	const recent = 5
	trail, err := audit.Browse(req.ctx, h.store, audit.Filter{Limit: recent, Names: h.names})
	p.Recent = trail.Records
	return p, err
}

// gatherAlerts collects the alerts of every section. A section that fails becomes an alert itself.
func (h *handler) gatherAlerts(req *request) (all []alert) {
	for _, section := range h.sections {
		if section.alerts == nil {
			continue
		}
		alerts, err := section.alerts(req)
		if err != nil {
			h.log.Error("a section of the overview failed", "section", section.label, "error", err)
			alerts = []alert{{
				Text: section.label + " could not be checked", Detail: "The master's log says why.",
				Path: section.path(), Urgent: true,
			}}
		}
		all = append(all, alerts...)
	}
	return all
}

func pulseAlerts(pulses []protocol.HealthPulse) (alerts []alert) {
	probing := slices.ContainsFunc(pulses, func(p protocol.HealthPulse) bool { return health.IsProber(p.Name) && !p.Stale })
	for _, p := range pulses {
		name, prober := "The "+p.Name+" job", health.IsProber(p.Name)
		if prober {
			name = "The " + p.Name
		}
		switch {
		case p.Stale && prober && !probing:
			alerts = append(alerts, alert{
				Text:   name + " is silent",
				Detail: "No new server is listed until a prober runs. Those that are listed stay.", Urgent: true,
			})
		case p.Stale && prober:
			alerts = append(alerts, alert{Text: name + " is silent", Detail: "Another prober is working."})
		case p.Stale:
			alerts = append(alerts, alert{
				Text: name + " is not running", Detail: "It has missed three runs, or has yet to make its first.",
				Urgent: true,
			})
		case p.Trouble != "":
			alerts = append(alerts, alert{Text: name + " is in trouble", Detail: sentence(p.Trouble), Urgent: true})
		}
	}
	return alerts
}

// stuckAfter is several runs of the job that delivers notices.
const stuckAfter = 5 * time.Minute

func (h *handler) outboxAlerts(req *request) ([]alert, error) {
	const counted = 100
	waiting, err := outbox.Waiting(req.ctx, h.store, counted)
	stuck := slices.DeleteFunc(waiting, func(r store.Record[outbox.Notice]) bool {
		return !r.Value.Failure.Refused && h.now().Sub(time.Unix(r.Value.Created, 0)) < stuckAfter
	})
	if len(stuck) == 0 {
		return nil, err
	}
	return []alert{{
		Text: atLeast(len(stuck) == counted) + html.Count(len(stuck), "notification") + " stuck on the way to Discord",
		Detail: sentence(cmp.Or(stuck[0].Value.Failure.Trouble,
			"none has been tried: check that the bot is set up, and that the notify job runs")),
		Urgent: true,
	}}, nil
}

// atLeast returns the prefix for a count that stopped at a limit.
func atLeast(cut bool) string {
	if cut {
		return "At least "
	}
	return ""
}
