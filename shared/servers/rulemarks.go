package servers

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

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
