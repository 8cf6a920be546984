package netlist

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// warnIfAllowed corrects the outcome of blocking a target, if rules allow some or all of it.
func (n *Netlist) warnIfAllowed(ctx context.Context, target Target, outcome *audit.Outcome) error {
	status, err := n.Status(ctx)
	if err != nil {
		return err
	}
	allows := slices.DeleteFunc(status.Rules, func(r Rule) bool { return r.Action != Allow })
	if len(allows) == 0 {
		return nil
	}
	systems := map[ASN][]protocol.Range{}
	if target.System != 0 || slices.ContainsFunc(allows, func(r Rule) bool { return r.Target.System != 0 }) {
		table, err := n.table(ctx, status) // which is large
		if err != nil {
			return err
		}
		for _, row := range table {
			systems[row.system] = append(systems[row.system], row.Range)
		}
	}
	addresses := func(t Target) set {
		if t.System != 0 {
			return union(systems[t.System])
		}
		return set{t.Range}
	}

	left := addresses(target)
	var outranking []string
	for _, rule := range allows {
		if rest := left.minus(addresses(rule.Target)); rest.size() < left.size() {
			left, outranking = rest, append(outranking, rule.Target.String())
		}
	}
	if len(outranking) == 0 {
		return nil
	}
	why := "a rule allows " + strings.Join(outranking, ", and another ")
	warning := "some of it stays unlisted, because " + why
	if len(left) == 0 {
		outcome.Summary = fmt.Sprintf("the rule is saved, but %s is not blocked", target)
		warning = why + ", and a rule that allows wins over one that blocks: remove or narrow that rule"
	}
	outcome.Warning = strings.TrimSuffix(warning+"; "+outcome.Warning, "; ")
	return nil
}
