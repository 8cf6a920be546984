package netlist

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Current describes the published build, at the cost of one small read.
func (n *Netlist) Current(ctx context.Context) (Build, error) {
	state, err := store.Load[State](ctx, n.store, stateKey)
	return state.Value.Current, err
}

// Published returns the published build, whole, and its description. Before the first, neither exists.
func (n *Netlist) Published(ctx context.Context) (list protocol.Netlist, b Build, err error) {
	err = store.Retry(ctx, func() error {
		b, err = n.Current(ctx)
		if err != nil || !b.Exists() {
			return err
		}
		entries, err := n.load(ctx, store.Netlist, b.Content)
		list = protocol.Netlist{Built: b.Time, Serial: b.Serial, Ranges: make([]protocol.Range, len(entries))}
		for i, e := range entries {
			list.Ranges[i] = e.Range
		}
		return err
	})
	return list, b, err
}

// Finding says whether an address is listed, and which sources and rules name it.
type Finding struct {
	Address  protocol.IPv4
	Listed   bool // in the published build
	Routable bool
	System   ASN      // 0 if the table doesn't say
	Sources  []string // that name the address or its system
	Rules    []Rule   // that name the address or its system
}

// Find looks an address up.
func (n *Netlist) Find(ctx context.Context, text string) (f Finding, err error) {
	parsed, _ := netip.ParseAddr(strings.TrimSpace(text)) // the zero address is not IPv4
	address, is4 := protocol.IPv4Of(parsed)
	if !is4 {
		return f, protocol.BadField("address", "must be an IPv4 address, such as 198.51.100.7")
	}
	list, _, err := n.Published(ctx)
	if err != nil {
		return f, err
	}
	err = store.Retry(ctx, func() error {
		f = Finding{Address: address, Listed: set(list.Ranges).contains(address), Routable: protocol.Global(parsed)}
		return n.explain(ctx, &f)
	})
	return f, err
}

func (n *Netlist) explain(ctx context.Context, f *Finding) error {
	status, err := n.Status(ctx)
	if err != nil {
		return err
	}
	matches := func(system ASN, r protocol.Range) bool {
		return system == 0 && r.Contains(f.Address) || system != 0 && system == f.System
	}
	// The table first, since the other sources may name the system.
	if i := slices.IndexFunc(status.Sources, func(s Source) bool { return s.Form == Table }); i >= 0 {
		table, err := n.entries(ctx, status.Sources[i])
		if err != nil {
			return err
		}
		if row := slices.IndexFunc(table, func(e entry) bool { return e.Contains(f.Address) }); row >= 0 {
			f.System = table[row].system
		}
		status.Sources = slices.Delete(status.Sources, i, i+1)
	}
	for _, source := range status.Sources {
		entries, err := n.entries(ctx, source)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(entries, func(e entry) bool { return matches(e.system, e.Range) }) {
			f.Sources = append(f.Sources, source.Name)
		}
	}
	f.Rules = slices.DeleteFunc(status.Rules, func(r Rule) bool { return !matches(r.Target.System, r.Target.Range) })
	return nil
}
