package netlist

import (
	"context"
	"net/netip"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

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
	parsed, _ := netip.ParseAddr(withoutPort(text)) // the zero address is not IPv4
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
	table, err := n.table(ctx, status)
	if err != nil {
		return err
	}
	if row := slices.IndexFunc(table, func(e entry) bool { return e.Contains(f.Address) }); row >= 0 {
		f.System = table[row].system
	}
	for _, source := range status.Sources {
		if source.Form == Table {
			continue
		}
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
