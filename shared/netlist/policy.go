package netlist

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// The limits of a policy, which keep it within one item.
const (
	MaxRules = 500
	MaxNote  = 100 // characters
)

// Action is what a rule does with its target.
type Action string

// The actions. Allow outranks Block, and every source.
const (
	Block Action = "block"
	Allow Action = "allow"
)

// Rule is an admin's decision to block or allow a range or an autonomous system.
type Rule struct {
	Action Action `json:"verdict"`
	Target Target `json:"target"`
	Note   string `json:"note,omitempty"`
}

// Policy is the admins' rules, one at most for each target.
type Policy struct {
	Rules []Rule `json:"rules"`
}

// PolicyKey is where the policy is, once an admin has changed it.
var PolicyKey = store.NetlistPolicy.Key("policy")

func (n *Netlist) loadPolicy(ctx context.Context) (store.Record[Policy], error) {
	policy, err := store.Load[Policy](ctx, n.store, PolicyKey)
	if !policy.Exists() {
		policy.Value.Rules = []Rule{{Action: Block, Target: Target{System: 13335}, Note: "Cloudflare, for its WARP VPN"}}
	}
	return policy, err
}

// Check refuses a policy that this master could not have written.
func (p Policy) Check() error {
	if len(p.Rules) > MaxRules {
		return protocol.Refuse(protocol.CodeConflict,
			"the netlist takes %d rules at most: put a long list at a URL, in MASTER_NETLIST_LIST_URLS", MaxRules)
	}
	for _, r := range p.Rules {
		switch {
		case r.Action != Block && r.Action != Allow:
			return protocol.BadField("verdict", "must be block or allow")
		case !utf8.ValidString(r.Note) || utf8.RuneCountInString(r.Note) > MaxNote:
			return protocol.BadField("note", "must be text of %d characters at most", MaxNote)
		}
	}
	return nil
}

func (p Policy) find(t Target) int {
	return slices.IndexFunc(p.Rules, func(r Rule) bool { return r.Target == t })
}

// SetRule adds a rule, or replaces the one for its target, and builds again.
func (n *Netlist) SetRule(ctx context.Context, actor audit.Actor, rule Rule) (audit.Outcome, error) {
	rule.Note = strings.Join(strings.Fields(rule.Note), " ")
	outcome, err := n.changePolicy(ctx, actor, func(p *Policy, d *audit.Decision) (audit.Outcome, error) {
		switch i := p.find(rule.Target); {
		case i < 0:
			p.Rules = append(p.Rules, rule)
		case p.Rules[i] == rule:
			return audit.Outcome{Summary: fmt.Sprintf("%s is %sed already", rule.Target, rule.Action)}, nil
		default:
			p.Rules[i] = rule
		}
		d.Record("netlist-"+string(rule.Action), rule.Target.String(), rule.Note)
		return audit.Outcome{Changed: true, Summary: fmt.Sprintf("%sed %s", rule.Action, rule.Target)}, p.Check()
	})
	if err != nil || rule.Action != Block {
		return outcome, err
	}
	if err := n.warnIfAllowed(ctx, rule.Target, &outcome); err != nil {
		n.log.Error("a new block could not be compared with the allowed ranges", "error", err)
		outcome.Warning = cmp.Or(outcome.Warning, "the rule is saved, but look the address up: another rule may allow it")
	}
	return outcome, nil
}

// RemoveRule removes a target's rule, and builds again.
func (n *Netlist) RemoveRule(ctx context.Context, actor audit.Actor, target Target) (audit.Outcome, error) {
	return n.changePolicy(ctx, actor, func(p *Policy, d *audit.Decision) (audit.Outcome, error) {
		i := p.find(target)
		if i < 0 {
			return audit.Outcome{}, protocol.Refuse(protocol.CodeNotFound, "there is no rule for %s", target)
		}
		p.Rules = slices.Delete(p.Rules, i, i+1)
		d.Record("netlist-remove", target.String(), "")
		return audit.Outcome{Changed: true, Summary: "removed the rule for " + target.String()},
			d.MarkRemoved(ctx, n.store, PolicyKey, target.String())
	})
}

// changePolicy commits a change of policy, and then builds from the stored copies. If
// that build is lost, the next scheduled one makes up for it.
func (n *Netlist) changePolicy(
	ctx context.Context, actor audit.Actor, change func(*Policy, *audit.Decision) (audit.Outcome, error),
) (outcome audit.Outcome, err error) {
	err = audit.Decide(ctx, n.store, n.now, actor, func(d *audit.Decision) error {
		policy, err := n.loadPolicy(ctx)
		if err != nil {
			return err
		}
		outcome, err = change(&policy.Value, d)
		d.Write(policy.Put())
		return err
	})
	if err != nil || !outcome.Changed {
		return outcome, err
	}
	outcome.Warning, err = n.build(ctx)
	if err != nil {
		n.log.Error("the netlist could not be built after a change of rules", "error", err)
		outcome.Warning = "the rule is saved, but building failed: the next scheduled build will apply it"
	}
	return outcome, nil
}
