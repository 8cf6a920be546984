package netlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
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
	if err := n.noteAllows(ctx, rule.Target, &outcome); err != nil {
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

// Target is what an admin's rule is about: a system, or else a range.
type Target struct {
	System ASN
	Range  protocol.Range
}

// ParseTarget reads a system, an address, a CIDR range, or two addresses joined by a dash.
func ParseTarget(text string) (Target, error) {
	text = withoutPort(text)
	if system, err := parseSystem(text); err == nil {
		return Target{System: system}, nil
	}
	r, err := parseRange(text)
	switch {
	case errors.Is(err, errIgnored):
		return Target{}, protocol.BadField("target", "is IPv6, and a netlist holds only IPv4")
	case err != nil:
		return Target{}, protocol.BadField("target",
			"must be like 198.51.100.7, 198.51.100.0/24, 198.51.100.7-198.51.100.9 or AS64496")
	}
	return Target{Range: r}, nil
}

// withoutPort trims typed text, and takes the port off an address as the pages show it.
func withoutPort(text string) string {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddrPort(text); err == nil {
		return address.Addr().String()
	}
	return text
}

func (t Target) String() string {
	r := t.Range
	switch size := uint64(r.Size()); {
	case t.System != 0:
		return t.System.String()
	case size == 1:
		return r.First.String()
	case bits.OnesCount64(size) == 1 && uint64(r.First)%size == 0:
		return fmt.Sprintf("%s/%d", r.First, 32-bits.TrailingZeros64(size))
	}
	return r.First.String() + "-" + r.Last.String()
}

// MarshalText implements encoding.TextMarshaler.
func (t Target) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Target) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTarget(string(text))
	return err
}
