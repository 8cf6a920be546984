package namerules

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// The limits of the rules.
const (
	MaxRules = 20_000
	MaxWords = 64 // characters in one rule: twice the longest text, since spacing counts for nothing
	minWords = 2  // letters and digits in one rule
)

// CleanWords tidies and checks a rule's words.
func CleanWords(words string) (string, error) {
	words = audit.PlainText(words)
	switch {
	case !protocol.Printable(words):
		return "", protocol.BadField("words", "must be printable ASCII, which is all that the game shows")
	case len(Fold(words)) < minWords:
		return "", protocol.BadField("words", "must have at least %d letters or digits", minWords)
	case len(words) > MaxWords:
		return "", protocol.BadField("words", "must be %d characters at most", MaxWords)
	}
	return words, nil
}

// Clean tidies and checks a rule.
func (r Rule) Clean() (_ Rule, err error) {
	r.Words, err = CleanWords(r.Words)
	if err != nil {
		return r, err
	}
	if r.ReservedFor != "" && !r.ReservedFor.Valid() {
		return r, protocol.BadField("publisher", "must be a publisher's id")
	}
	r.Reason, err = audit.CleanReason(r.Reason)
	return r, err
}

// Edit is a change to the rules that has not been committed.
type Edit struct {
	stored   store.Record[Stored]
	revision store.Item
	rules    []Rule
	known    map[string]Rule // by folded words
}

// NewEdit reads the rules, to change them.
func NewEdit(ctx context.Context, s store.Store) (*Edit, error) {
	items, err := s.Get(ctx, RulesKey, RevisionKey)
	if err != nil {
		return nil, err
	}
	stored, err := store.Read[Stored](ctx, items[0])
	e := &Edit{stored: stored, revision: items[1], rules: stored.Value.Rules(), known: map[string]Rule{}}
	for _, rule := range e.rules {
		e.known[Fold(rule.Words)] = rule
	}
	return e, err
}

// Find returns the rule for some words, however they are spelled.
func (e *Edit) Find(words string) (rule Rule, found bool) {
	rule, found = e.known[Fold(words)]
	return rule, found
}

// Add adds the rules whose words have none yet, and returns them, cleaned. It never replaces a rule.
func (e *Edit) Add(rules []Rule) (added []Rule, err error) {
	for _, rule := range rules {
		rule, err = rule.Clean()
		if err != nil {
			return nil, err
		}
		if _, found := e.Find(rule.Words); !found {
			e.known[Fold(rule.Words)] = rule
			added = append(added, rule)
		}
	}
	e.rules = append(e.rules, added...)
	if len(e.rules) > MaxRules {
		return nil, protocol.BadField("words", "would make %d rules, and there may be %d", len(e.rules), MaxRules)
	}
	return added, nil
}

// Remove removes the rules for the given words, and returns them.
func (e *Edit) Remove(words []string) (removed []Rule) {
	for _, w := range words {
		if rule, found := e.Find(w); found {
			removed = append(removed, rule)
			delete(e.known, Fold(w))
		}
	}
	e.rules = slices.DeleteFunc(e.rules, func(r Rule) bool { _, kept := e.Find(r.Words); return !kept })
	return removed
}

// Writes returns the writes that store the edited rules, under the next revision.
func (e *Edit) Writes() ([]store.Write, error) { return e.writes(e.stored.Value.Revision + 1) }

func (e *Edit) writes(revision Revision) ([]store.Write, error) {
	put := store.Record[Stored]{Item: e.stored.Item, Value: Stored{Revision: revision, Groups: groupsOf(e.rules)}}.Put()
	if len(put.Data) > store.MaxItemBytes {
		return nil, protocol.BadField("words", "would make the rules %d KB, and there is room for %d: remove some",
			len(put.Data)>>10, store.MaxItemBytes>>10)
	}
	return []store.Write{put, store.Record[Revision]{Item: e.revision, Value: revision}.Put()}, nil
}

func groupsOf(rules []Rule) (groups []group) {
	places := map[Rule]int{} // by the rule without its words
	for _, rule := range rules {
		shared := Rule{ReservedFor: rule.ReservedFor, Reason: rule.Reason}
		place, found := places[shared]
		if !found {
			place = len(groups)
			places[shared] = place
			groups = append(groups, group{ReservedFor: rule.ReservedFor, Reason: rule.Reason})
		}
		groups[place].Words = append(groups[place].Words, rule.Words)
	}
	return groups
}

// Import adds an export's rules, which had the given revision, for words that have none here.
func Import(ctx context.Context, s store.Store, rules []Rule, revision Revision) (changed bool, err error) {
	err = store.Retry(ctx, func() error {
		edit, err := NewEdit(ctx, s)
		if err != nil {
			return err
		}
		added, err := edit.Add(rules)
		if err != nil {
			return fmt.Errorf("a rule's %w", err)
		}
		_, revisionErr := store.Decode[Revision](edit.revision)
		changed = len(added) > 0 || !edit.stored.Exists() || revisionErr != nil
		if !changed {
			return nil
		}
		writes, err := edit.writes(max(edit.stored.Value.Revision+1, revision))
		if err != nil {
			return err
		}
		return store.Apply(ctx, s, writes...)
	})
	return changed, err
}
