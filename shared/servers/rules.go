package servers

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// RulePreview is what adding some name rules would do.
type RulePreview struct {
	New   []namerules.Rule // those whose words have no rule yet
	Hides []RuleBreaker
}

// RuleBreaker is a live server that breaks a name rule.
type RuleBreaker struct {
	Server        Server
	PublisherName string
	Match         RuleMatch
}

// PreviewRules checks some name rules, and returns the live servers that they would hide. It saves nothing.
func (s *Servers) PreviewRules(ctx context.Context, rules []namerules.Rule) (preview RulePreview, err error) {
	_, preview.New, err = s.editWith(ctx, rules)
	if err != nil {
		return preview, err
	}
	err = s.matchLive(ctx, namerules.NewSet(preview.New), func(server *Server, publisherName string, match *RuleMatch) {
		if match != nil {
			preview.Hides = append(preview.Hides, RuleBreaker{Server: *server, PublisherName: publisherName, Match: *match})
		}
	})
	return preview, err
}

// editWith returns the stored rules with the given ones added, and those of them that were new.
func (s *Servers) editWith(ctx context.Context, rules []namerules.Rule) (*namerules.Edit, []namerules.Rule, error) {
	edit, err := namerules.NewEdit(ctx, s.store)
	if err != nil {
		return nil, nil, err
	}
	added, err := edit.Add(rules)
	if err != nil {
		return nil, nil, err
	}
	if len(rules) == 1 && len(added) == 0 {
		asked, _ := rules[0].Clean() // Add has checked it
		if held, _ := edit.Find(asked.Words); held.ReservedFor != asked.ReservedFor || held.Reason != asked.Reason {
			return nil, nil, protocol.Refuse(protocol.CodeConflict,
				`"%s" has a different rule already: remove that one first`, held.Words)
		}
	}
	known := map[protocol.PublisherID]bool{"": true}
	for _, rule := range added {
		if !known[rule.ReservedFor] {
			if _, err := s.registry.Publisher(ctx, rule.ReservedFor); err != nil {
				return nil, nil, err
			}
			known[rule.ReservedFor] = true
		}
	}
	return edit, added, nil
}

// AddRules saves name rules, all or none. Words that have a rule already keep it.
func (s *Servers) AddRules(ctx context.Context, actor audit.Actor, rules []namerules.Rule) (audit.Outcome, error) {
	return s.decideRules(ctx, actor, func(d *audit.Decision) (*namerules.Edit, audit.Outcome, error) {
		edit, added, err := s.editWith(ctx, rules)
		if err != nil || len(added) == 0 {
			return nil, audit.Outcome{Summary: "nothing changed: there is a rule for those words already"}, err
		}
		action, subject, summary := "name-rule block", rulesAuditSubject, "blocked "+namerules.Describe(added)
		if owner := added[0].ReservedFor; owner != "" {
			action, subject = "name-rule reserve", string(owner) // so that the trail shows and finds its name
			summary = fmt.Sprintf("reserved %s for %s", namerules.Describe(added), owner)
		}
		d.Record(action, subject, audit.WithReason(summary, added[0].Reason))
		if repeated := len(rules) - len(added); repeated > 0 {
			summary += fmt.Sprintf(" (%d more had a rule already)", repeated)
		}
		return edit, audit.Outcome{Changed: true, Summary: summary}, nil
	})
}

// RemoveRules removes the name rules for the given words, however they are spelled.
func (s *Servers) RemoveRules(ctx context.Context, actor audit.Actor, words []string) (audit.Outcome, error) {
	return s.decideRules(ctx, actor, func(d *audit.Decision) (*namerules.Edit, audit.Outcome, error) {
		edit, err := namerules.NewEdit(ctx, s.store)
		if err != nil {
			return nil, audit.Outcome{}, err
		}
		removed := edit.Remove(words)
		if len(removed) == 0 {
			return nil, audit.Outcome{}, protocol.Refuse(protocol.CodeNotFound, "there is no rule for those words")
		}
		summary := "removed the rule for " + namerules.Describe(removed)
		d.Record("name-rule remove", rulesAuditSubject, summary)
		return edit, audit.Outcome{Changed: true, Summary: summary}, s.markRulesRemoved(ctx, d, removed)
	})
}

// markRulesRemoved keeps an import from bringing the rules back.
func (s *Servers) markRulesRemoved(ctx context.Context, d *audit.Decision, removed []namerules.Rule) error {
	if len(removed) > store.MaxWrites/2 { // the commit has no room for a marker each, so one stands for all rules
		return d.MarkRemoved(ctx, s.store, namerules.RulesKey, "")
	}
	for _, rule := range removed {
		if err := d.MarkRemoved(ctx, s.store, namerules.RulesKey, namerules.Fold(rule.Words)); err != nil {
			return err
		}
	}
	return nil
}

const rulesAuditSubject = "name rules"

// decideRules commits the edit that decide returns, if its outcome is a change.
func (s *Servers) decideRules(ctx context.Context, actor audit.Actor,
	decide func(*audit.Decision) (*namerules.Edit, audit.Outcome, error),
) (outcome audit.Outcome, err error) {
	err = s.registry.Decide(ctx, actor, func(d *audit.Decision) (err error) {
		var edit *namerules.Edit
		edit, outcome, err = decide(d)
		if err != nil || !outcome.Changed {
			return err
		}
		writes, err := edit.Writes()
		d.Write(writes...)
		return err
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	if outcome.Changed {
		store.StandingChanges.Bump(ctx, s.store, s.log)
		// After a crash here the list is right, and upkeep marks the records.
		if s.MarkRuleBreakers(ctx) != nil {
			outcome.Warning = "the list follows the rules now, but some operators will be told only within 5 minutes"
		}
	}
	return outcome, nil
}

func (s *Servers) matchLive(ctx context.Context, rules *namerules.Set,
	visit func(server *Server, publisherName string, match *RuleMatch),
) error {
	live, err := s.Live(ctx)
	if err != nil {
		return err
	}
	publishers := Publishers{}
	if err := s.ReadPublishers(ctx, live, publishers); err != nil {
		return err
	}
	for i := range live {
		server, p := &live[i], publishers[live[i].Publisher]
		visit(server, p.Name, matchOf(server.Subject().Texts, p, rules))
	}
	return nil
}
