package servers

import (
	"context"
	"errors"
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
	if _, preview.New, err = s.editWith(ctx, rules); err != nil {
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
		action, summary := "name-rule block", "blocked "+namerules.Describe(added)
		if owner := added[0].ReservedFor; owner != "" {
			action, summary = "name-rule reserve", fmt.Sprintf("reserved %s for %s", namerules.Describe(added), owner)
		}
		d.Record(action, auditSubject, audit.WithReason(summary, added[0].Reason))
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
		d.Record("name-rule remove", auditSubject, summary)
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

const auditSubject = "name rules"

// decideRules commits the edit that decide returns, if its outcome is a change.
func (s *Servers) decideRules(ctx context.Context, actor audit.Actor,
	decide func(*audit.Decision) (*namerules.Edit, audit.Outcome, error),
) (outcome audit.Outcome, err error) {
	err = s.registry.Decide(ctx, actor, func(d *audit.Decision) (err error) {
		var edit *namerules.Edit
		if edit, outcome, err = decide(d); err != nil || !outcome.Changed {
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

// MarkRuleBreakers brings each live record's BreaksRules up to date, so that its next heartbeat is answered
// by the present rules. Call it after they change. Upkeep calls it too, in case that failed.
func (s *Servers) MarkRuleBreakers(ctx context.Context) error {
	rules, err := s.NameRules(ctx)
	if err != nil || rules.Revision == 0 {
		return err
	}
	var errs []error
	err = s.matchLive(ctx, rules, func(server *Server, _ string, match *RuleMatch) {
		if mark := revisionIfBroken(rules, match); mark != server.BreaksRules {
			errs = append(errs, s.setRuleMark(ctx, server, mark))
		}
	})
	return errors.Join(append(errs, err)...)
}

func (s *Servers) setRuleMark(ctx context.Context, server *Server, mark namerules.Revision) error {
	return store.Update(ctx, s.store, server.Ref.Key(), func(r record) ([]store.Write, error) {
		// A publish with other texts has marked the record itself.
		if r.Value.IsCloseMarker() || r.Value.Subject().Texts != server.Subject().Texts {
			return nil, nil
		}
		r.Value.BreaksRules = mark
		return []store.Write{putChanged(r)}, nil
	})
}

func revisionIfBroken(rules *namerules.Set, match *RuleMatch) namerules.Revision {
	if match == nil {
		return 0
	}
	return rules.Revision
}

// checkRules gives a publish the name rules for its answer, and marks its next record if that breaks one. A steady
// heartbeat reads nothing for this: its texts were checked when they last changed, and at each change of the rules.
// New texts are marked by the rules that the process has, and need confirmRules after the commit.
func (s *Servers) checkRules(ctx context.Context, a *attempt, old, next *Server) (newTexts bool, err error) {
	p, texts := &a.account.Publisher.Value, next.Subject().Texts
	newTexts = !old.Live(s.now()) || old.Subject().Texts != texts || p.Updated > old.Updated // it may have a new name
	switch {
	case newTexts:
		a.rules = s.rules.Latest()
	case old.BreaksRules != 0:
		a.rules, err = s.rules.AtLeast(ctx, s.store, old.BreaksRules)
	default:
		a.rules = nil
	}
	next.BreaksRules = revisionIfBroken(a.rules, matchOf(texts, p, a.rules))
	return newTexts, err
}

// confirmRules reads the rules for a stored record, and corrects its mark. Since the read comes after
// the record's write, a change of the rules is either seen here, or finds the record in MarkRuleBreakers.
// A failure doesn't fail the publish, which is stored: the list is right, and upkeep corrects the mark.
func (s *Servers) confirmRules(ctx context.Context, a *attempt, stored *Server) {
	for {
		rules, err := s.NameRules(ctx)
		if err == nil {
			a.rules = rules
			mark := revisionIfBroken(rules, matchOf(stored.Subject().Texts, &a.account.Publisher.Value, rules))
			if mark == stored.BreaksRules {
				return
			}
			stored.BreaksRules = mark
			err = s.setRuleMark(ctx, stored, mark)
		}
		if err != nil {
			s.log.Warn("a publish could not be checked against the name rules for its answer", "error", err)
			return
		}
	}
}
