package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// importItems imports the items of one kind. An item that is here already stays as
// it is, so only a kind that can hold a block or a revocation is merged.
func (p *pass) importItems(ctx context.Context, kind store.Kind, items []store.Item) error {
	importFunc := func(batch []store.Item) (int, error) { return p.addMissing(ctx, batch) }
	switch kind {
	case store.Outbox:
		// Nothing says whether they have been delivered since.
		if len(items) > 0 {
			p.warn("%d notices were waiting at the time of the export, and are not sent again", len(items))
		}
		return nil
	case store.Applicant:
		importFunc = decoded(func(id string, a applications.Applicant) (bool, error) {
			return p.applications.ImportApplicant(ctx, id, a)
		})
	case store.LinkAccount:
		links := players.New(p.cache, p.Now, p.Settings)
		importFunc = decoded(func(_ string, a players.Account) (bool, error) { return links.Restore(ctx, a) })
	case store.NameRules:
		// The revision is written with the rules.
		items = slices.DeleteFunc(slices.Clone(items), func(it store.Item) bool { return it.Key != namerules.RulesKey })
		importFunc = decoded(func(_ string, rules namerules.Stored) (bool, error) { return namerules.Import(ctx, p.cache, rules) })
	case store.NetlistPolicy:
		importFunc = decoded(func(_ string, policy netlist.Policy) (bool, error) { return p.addRules(ctx, policy) })
	}
	return inBatches(ctx, p, kind.Name+" items", items, func(it store.Item) []store.Key { return []store.Key{it.Key} },
		importFunc)
}

func decoded[T any](importFunc func(key string, value T) (bool, error)) func([]store.Item) (int, error) {
	return oneByOne(func(it store.Item) (changed bool, err error) {
		record, err := store.Decode[T](it)
		if err == nil {
			changed, err = importFunc(it.Sort, record.Value)
		}
		if err != nil {
			return false, fmt.Errorf("%s item %s: %w", it.Kind.Name, protocol.Sanitize(it.Sort, 80), err)
		}
		return changed, nil
	})
}

// addMissing puts the items that are absent here and have not expired, in as few commits as hold them.
func (p *pass) addMissing(ctx context.Context, batch []store.Item) (added int, err error) {
	err = store.Retry(ctx, func() error {
		var writes []store.Write
		commit := func() error {
			if len(writes) == 0 {
				return nil
			}
			err := store.Apply(ctx, p.cache, writes...)
			if err == nil {
				added += len(writes)
			}
			return err
		}
		size := 0
		for _, it := range batch {
			held, err := p.cache.Get(ctx, it.Key)
			if err != nil {
				return err
			}
			if held[0].Exists() || it.Expired(p.Now()) {
				continue
			}
			size += len(it.Data)
			if size > store.MaxCommitBytes {
				if err := commit(); err != nil {
					return err
				}
				writes, size = nil, len(it.Data)
			}
			writes = append(writes, held[0].Replace(it.Data, it.Expires))
		}
		return commit()
	})
	return added, err
}

// addRules adds the rules for targets that have none here.
func (p *pass) addRules(ctx context.Context, imported netlist.Policy) (changed bool, err error) {
	if err := imported.Check(); err != nil {
		return false, err
	}
	err = store.Update(ctx, p.cache, netlist.PolicyKey, func(record store.Record[netlist.Policy]) ([]store.Write, error) {
		held := &record.Value
		changed = !record.Exists()
		if changed {
			*held = imported // even with no rules, which is not the default
		}
		for _, rule := range imported.Rules {
			if !slices.ContainsFunc(held.Rules, func(r netlist.Rule) bool { return r.Target == rule.Target }) {
				held.Rules, changed = append(held.Rules, rule), true
			}
		}
		if !changed {
			return nil, nil
		}
		return []store.Write{record.Put()}, held.Check()
	})
	return changed, err
}
