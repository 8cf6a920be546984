package netlist

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// MaxRanges is the most ranges that are published. They make 4.4 MB, which in
// base64 just fits the 6 MB of a Lambda function's answer.
const MaxRanges = 550_000

// build compiles the stored copies and the rules, and records the result. It
// returns the reason why the result was not published, or "".
func (n *Netlist) build(ctx context.Context) (unpublished string, err error) {
	err = store.Retry(ctx, func() error {
		status, err := n.Status(ctx)
		unpublished = status.whyNotReady()
		if err != nil || unpublished != "" {
			return err
		}
		listed, err := n.compile(ctx, status)
		if err != nil {
			return err
		}
		b := Build{Time: n.now().Unix(), Ranges: len(listed), Addresses: int(listed.size())}
		next := State{Current: status.Current, TooLarge: b}
		if b.Ranges <= MaxRanges {
			entries := make([]entry, len(listed))
			for i, r := range listed {
				entries[i].Range = r
			}
			b.Content, err = n.save(ctx, store.Netlist, entries, status.Current.Content, status.Held.Content)
			if err != nil {
				return err
			}
			next = status.afterBuild(b)
		}
		unpublished = next.Trouble()
		if next == status.State {
			return nil
		}
		// The checks keep a slow build from undoing a newer rule or copy.
		state := store.Record[State]{Item: status.stateItem, Value: next}
		return store.Apply(ctx, n.store, state.Put(), status.copiesItem.Check(), status.policyItem.Check())
	})
	return unpublished, err
}

// compile returns what the sources and the rules block, less what is allowed or not routable.
func (n *Netlist) compile(ctx context.Context, status Status) (set, error) {
	ranges, systems := map[Action][]protocol.Range{}, map[ASN]Action{}
	var table []entry
	for _, source := range status.Sources {
		entries, err := n.entries(ctx, source)
		if err != nil {
			return nil, err
		}
		switch source.Form {
		case Table:
			table = entries
		case Systems:
			for _, e := range entries {
				systems[e.system] = Block
			}
		case Ranges:
			for _, e := range entries {
				ranges[Block] = append(ranges[Block], e.Range)
			}
		}
	}
	for _, rule := range status.Rules {
		if rule.Target.System != 0 {
			systems[rule.Target.System] = rule.Action
		} else {
			ranges[rule.Action] = append(ranges[rule.Action], rule.Target.Range)
		}
	}
	for _, row := range table {
		if action, named := systems[row.system]; named {
			ranges[action] = append(ranges[action], row.Range)
		}
	}
	for _, special := range protocol.SpecialIPv4() {
		ranges[Allow] = append(ranges[Allow], rangeOf(special))
	}
	return union(ranges[Block]).minus(union(ranges[Allow])), nil
}

// entries returns a source's last good copy, which may be none.
func (n *Netlist) entries(ctx context.Context, s Source) ([]entry, error) {
	if s.Fetched == 0 {
		return nil, nil
	}
	return n.load(ctx, store.NetlistSource, s.Content)
}
