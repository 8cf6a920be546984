// Package namerules keeps the admins' rules about words in the list, and finds those words in text.
//
// A rule blocks some words, or reserves them for one publisher. A text shows a rule's words if they
// begin at the start of one of its words and end at the end of one, whatever the case, the spacing,
// the punctuation and the look-alike digits in between. So "toad" is in "T.0.A.D", but not in "Toadstool".
//
// All rules are in one item. A second, small item holds their revision, so that
// a process learns with one read unit that the rules it has are current.
package namerules

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Rule keeps servers that show some words off the list.
type Rule struct {
	Words       string               `json:"words"`
	ReservedFor protocol.PublisherID `json:"reserved_for,omitempty"` // the one publisher that may show them, if any
	Reason      string               `json:"reason,omitempty"`
}

// Describe names the first few of some rules.
func Describe(rules []Rule) string {
	const named = 3
	var quoted []string
	for _, rule := range rules[:min(named, len(rules))] {
		quoted = append(quoted, `"`+rule.Words+`"`)
	}
	if len(rules) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(rules)-named)
	}
	return strings.Join(quoted, ", ")
}

// Revision counts the changes to the rules. It is 0 before the first.
type Revision uint32

// Set is the rules at one revision, ready for matching. It is shared: don't change it. A nil Set has no rules.
type Set struct {
	Revision Revision
	Rules    []Rule
	root     node

	mu    sync.Mutex
	clean map[string]bool // texts that show no rule's words, since each rebuild of the list asks about the same ones
}

// maxClean bounds the texts that a set remembers.
const maxClean = 20_000

// NewSet returns a set of the given rules.
func NewSet(rules []Rule) *Set {
	set := &Set{Rules: rules, clean: map[string]bool{}}
	for i := range rules {
		set.root.insert(&rules[i])
	}
	return set
}

// Match returns a rule that forbids the publisher to show text, or nil.
func (s *Set) Match(text string, publisher protocol.PublisherID) *Rule {
	if s == nil || len(s.Rules) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clean[text] {
		return nil
	}
	showsAny := false
	rule := s.root.find(text, func(r *Rule) bool {
		showsAny = true
		return r.ReservedFor == "" || r.ReservedFor != publisher
	})
	if !showsAny {
		if len(s.clean) >= maxClean {
			clear(s.clean)
		}
		s.clean[text] = true
	}
	return rule
}

// Find returns the rule for some words, however they are spelled.
func (s *Set) Find(words string) (rule Rule, found bool) {
	folded := Fold(words)
	if i := slices.IndexFunc(s.Rules, func(r Rule) bool { return Fold(r.Words) == folded }); i >= 0 {
		return s.Rules[i], true
	}
	return Rule{}, false
}

// Sorted returns the rules in the order of their words.
func (s *Set) Sorted() []Rule {
	return slices.SortedFunc(slices.Values(s.Rules), func(a, b Rule) int {
		return strings.Compare(strings.ToLower(a.Words), strings.ToLower(b.Words))
	})
}

// Where the rules are stored.
var (
	RulesKey    = store.NameRules.Key("rules")
	RevisionKey = store.NameRules.Key("revision")
)

// Stored is the item that holds the rules.
type Stored struct {
	Revision Revision `json:"revision"`
	Groups   []group  `json:"groups"`
}

// group holds the rules that differ only in their words, so that a word list's reason is stored once.
type group struct {
	Words       []string             `json:"words"`
	ReservedFor protocol.PublisherID `json:"reserved_for,omitempty"`
	Reason      string               `json:"reason,omitempty"`
}

// Rules returns the stored rules.
func (s Stored) Rules() (rules []Rule) {
	for _, g := range s.Groups {
		for _, words := range g.Words {
			rules = append(rules, Rule{Words: words, ReservedFor: g.ReservedFor, Reason: g.Reason})
		}
	}
	return rules
}

// Cache keeps the rules that a process last read.
type Cache struct{ latest atomic.Pointer[Set] }

// Current returns the rules as they are now. Unless they have changed, that takes one small read.
func (c *Cache) Current(ctx context.Context, s store.Store) (*Set, error) {
	revision, err := store.LoadOrAbsent[Revision](ctx, s, RevisionKey)
	if err != nil {
		return nil, err
	}
	if !revision.Exists() && revision.Damaged == "" {
		return &Set{}, nil
	}
	if latest := c.latest.Load(); latest != nil && latest.Revision == revision.Value {
		return latest, nil
	}
	stored, err := store.LoadOrAbsent[Stored](ctx, s, RulesKey) // damaged rules must not take the list down
	if err != nil {
		return nil, err
	}
	set := NewSet(stored.Value.Rules())
	set.Revision = stored.Value.Revision
	c.latest.Store(set)
	return set, nil
}

// Latest returns the rules that the process last read, or nil.
func (c *Cache) Latest() *Set { return c.latest.Load() }

// AtLeast returns rules that are no older than the given revision. It reads nothing if the process has such rules.
func (c *Cache) AtLeast(ctx context.Context, s store.Store, revision Revision) (*Set, error) {
	if latest := c.latest.Load(); latest != nil && latest.Revision >= revision {
		return latest, nil
	}
	return c.Current(ctx, s)
}
