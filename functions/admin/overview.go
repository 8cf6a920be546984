package admin

import (
	"cmp"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html"
)

func (s *site) overviewSection() section {
	return section{
		label:    "Overview",
		pages:    []page{newPage(s, home, "Overview", "overview.html", s.overview)},
		concerns: s.outboxConcerns,
	}
}

type overviewPage struct {
	Concerns                         []concern
	Listed, Unlisted, Players, Hosts int
	Pulses                           []pulseRow
	Recent                           []audit.Entry
}

type pulseRow struct {
	protocol.HealthPulse
	At int64 // 0 for never
}

func (s *site) overview(v *visit) (p overviewPage, err error) {
	health, err := s.Health(v.ctx)
	if err != nil {
		return p, err
	}
	for _, beat := range health.Pulses {
		row := pulseRow{HealthPulse: beat}
		if beat.Age != nil {
			row.At = health.MasterTime - *beat.Age
		}
		p.Pulses = append(p.Pulses, row)
	}
	p.Concerns = append(pulseConcerns(health.Pulses), s.gatherConcerns(v)...)
	urgent := slices.DeleteFunc(slices.Clone(p.Concerns), func(c concern) bool { return !c.Urgent })
	p.Concerns = slices.Concat(urgent, slices.DeleteFunc(p.Concerns, func(c concern) bool { return c.Urgent }))

	reports, err := v.reports()
	if err != nil {
		return p, err
	}
	hosts := map[protocol.PublisherID]bool{}
	for _, r := range reports {
		if r.Listed {
			p.Listed++
			p.Players += int(r.Server.Game.Players)
			hosts[r.Server.Publisher] = true
		} else if r.Live {
			p.Unlisted++
		}
	}
	p.Hosts = len(hosts)

	const recent = 5
	trail, err := audit.Browse(v.ctx, s.Store, audit.Filter{Limit: recent})
	p.Recent = trail.Entries
	return p, err
}

// gatherConcerns asks every section. One that fails is itself a concern, and hides no other's.
func (s *site) gatherConcerns(v *visit) (all []concern) {
	for _, section := range s.sections {
		if section.concerns == nil {
			continue
		}
		concerns, err := section.concerns(v)
		if err != nil {
			s.Log.Error("a section of the overview failed", "section", section.label, "error", err)
			concerns = []concern{{Text: section.label + " could not be checked", Detail: "The master's log says why.", Path: section.path(), Urgent: true}}
		}
		all = append(all, concerns...)
	}
	return all
}

func pulseConcerns(pulses []protocol.HealthPulse) (concerns []concern) {
	probing := slices.ContainsFunc(pulses, func(p protocol.HealthPulse) bool { return health.IsProber(p.Name) && !p.Stale })
	for _, p := range pulses {
		name := "The " + p.Name + " job"
		if health.IsProber(p.Name) {
			name = "The " + p.Name
		}
		switch {
		case p.Stale && health.IsProber(p.Name) && !probing:
			concerns = append(concerns, concern{Text: name + " is silent", Detail: "No new server is listed until a prober runs. Those that are listed stay.", Urgent: true})
		case p.Stale && health.IsProber(p.Name):
			concerns = append(concerns, concern{Text: name + " is silent", Detail: "Another prober is working."})
		case p.Stale:
			concerns = append(concerns, concern{Text: name + " is not running", Detail: "It has missed three runs, or has yet to make its first.", Urgent: true})
		case p.Trouble != "":
			concerns = append(concerns, concern{Text: name + " is in trouble", Detail: sentence(p.Trouble), Urgent: true})
		}
	}
	return concerns
}

// stuckAfter is several runs of the job that delivers notices.
const stuckAfter = 5 * time.Minute

func (s *site) outboxConcerns(v *visit) ([]concern, error) {
	const counted = 100
	waiting, err := outbox.Waiting(v.ctx, s.Store, counted)
	stuck := slices.DeleteFunc(waiting, func(r store.Record[outbox.Notice]) bool {
		return !r.Value.Stall.Refused && s.Now().Sub(time.Unix(r.Value.Created, 0)) < stuckAfter
	})
	if len(stuck) == 0 {
		return nil, err
	}
	return []concern{{
		Text:   atLeast(len(stuck) == counted) + html.Count(len(stuck), "notification") + " stuck on the way to Discord",
		Detail: sentence(cmp.Or(stuck[0].Value.Stall.Trouble, "none has been tried: check that the bot is set up, and that the notify job runs")),
		Urgent: true,
	}}, nil
}

// atLeast qualifies a count that was cut short.
func atLeast(cut bool) string {
	if cut {
		return "At least "
	}
	return ""
}
