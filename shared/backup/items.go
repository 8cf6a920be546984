package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// itemRule imports one of the file's items, and reports whether that changed anything.
type itemRule func(ctx context.Context, it store.Item) (changed bool, err error)

// mergeRule returns how a kind's items are joined to those that are here, or nil if those
// stay as they are. A rule leaves out what run.removed has.
func (run *importRun) mergeRule(kind store.Kind) itemRule {
	switch kind {
	case store.Applicant:
		return decoded(func(ctx context.Context, id string, a applications.Applicant) (bool, error) {
			return run.applications.ImportApplicant(ctx, id, a.WithoutRemoved(id, run.removed))
		})
	case store.PlayerAlert:
		return run.addPlayerAlert
	case store.History, store.HistoryChoice:
		return run.history().Importer(run.removed)
	case store.NameRules:
		return run.addNameRules
	case store.NetlistPolicy:
		return decoded(run.addRules)
	case store.Removal:
		return decoded(run.addRemoval)
	}
	return nil
}

func (run *importRun) history() *history.History {
	return history.New(run.cache, run.Now, run.Log, run.Settings, run.registry, nil)
}

// applyErasures deletes the history that the file says was erased. The choices themselves are imported,
// counted and warned of later.
func (run *importRun) applyErasures(ctx context.Context) error {
	var mu sync.Mutex
	return run.itemsOf(store.HistoryChoice, func(run *importRun, ctx context.Context, it store.Item) (bool, error) {
		leaveOut, err := run.history().ApplyErasure(ctx, it)
		if leaveOut {
			mu.Lock()
			defer mu.Unlock()
			run.removed.Add(it.Key)
		}
		return false, err
	}).importAll(ctx, run.on(run.cache))
}

func (run *importRun) importItems(ctx context.Context, kind store.Kind) error {
	spans := run.file.items[kind]
	switch kind {
	case store.LinkAccount:
		return run.importLinks(ctx)
	case store.Outbox:
		// Nothing says whether they have been delivered since.
		if len(spans) > 0 {
			run.warn("%d Discord messages were still unsent at the time of the export, and will not be sent", len(spans))
		}
		return nil
	}
	all := run.itemsOf(kind, func(run *importRun, ctx context.Context, it store.Item) (bool, error) {
		if rule := run.mergeRule(kind); rule != nil {
			return rule(ctx, it)
		}
		return run.addMissing(ctx, it)
	})
	all.items = func(it store.Item) []store.Key { return []store.Key{it.Key} }
	// Publishers and applications add to the applicants.
	all.independent = kind != store.Applicant
	return all.importAll(ctx, run)
}

// itemsOf returns the file's items of a kind, as independent entries that read nothing.
func (run *importRun) itemsOf(
	kind store.Kind, importOne func(*importRun, context.Context, store.Item) (bool, error),
) entries[store.Item] {
	return entries[store.Item]{
		what: pluralOf(kind), spans: run.file.items[kind], independent: true,
		entryAt: func(at span) (store.Item, error) { return run.file.itemAt(kind, at) },
		items:   func(store.Item) []store.Key { return nil },
		importOne: func(run *importRun, ctx context.Context, it store.Item) (bool, error) {
			changed, err := importOne(run, ctx, it)
			return run.warnOrFailItem(it, changed, err)
		},
	}
}

// link is a player's account in a file.
type link struct {
	store.Record[players.Account]
	damage error
}

// importLinks is importItems for players' accounts, which also read an item for each of their keys.
func (run *importRun) importLinks(ctx context.Context) error {
	return entries[link]{
		what: pluralOf(store.LinkAccount), spans: run.file.items[store.LinkAccount], independent: !run.file.keyLinkedTwice,
		entryAt: func(at span) (entry link, _ error) {
			it, err := run.file.itemAt(store.LinkAccount, at)
			entry.Record, entry.damage = store.Decode[players.Account](it)
			return entry, err
		},
		items: func(entry link) []store.Key { return entry.Value.Items() },
		importOne: func(run *importRun, ctx context.Context, entry link) (changed bool, _ error) {
			err := entry.damage
			if account, kept := entry.Value.WithoutRemoved(run.removed); kept && err == nil {
				changed, err = players.New(run.cache, run.Now, run.Settings).Restore(ctx, account)
			}
			return run.warnOrFailItem(entry.Item, changed, err)
		},
	}.importAll(ctx, run)
}

// warnOrFailItem is warnOrFail for an item.
func (run *importRun) warnOrFailItem(it store.Item, changed bool, err error) (bool, error) {
	if err != nil {
		return run.warnOrFail(it.Kind.Name+" item "+protocol.Sanitize(it.Sort, 80), registry.Merged{}, err)
	}
	return changed, nil
}

func decoded[T any](merge func(ctx context.Context, key string, value T) (bool, error)) itemRule {
	return func(ctx context.Context, it store.Item) (bool, error) {
		record, err := store.Decode[T](it)
		if err != nil {
			return false, err
		}
		return merge(ctx, it.Sort, record.Value)
	}
}

// addMissing puts an item that is absent or damaged here, unless it has expired or was removed.
func (run *importRun) addMissing(ctx context.Context, it store.Item) (bool, error) {
	if it.Expired(run.Now()) || run.wasRemoved(it.Key) {
		return false, nil
	}
	items, err := run.cache.Get(ctx, it.Key)
	if err != nil {
		return false, err
	}
	held := items[0]
	if held.Exists() {
		damage := damageOf(held, it)
		if damage == nil {
			return false, nil
		}
		_ = store.SkipDamage(ctx, damage) // which reports it
	}
	if err := checkReadable(it); err != nil || run.batch == nil {
		return err == nil, err
	}
	return true, run.batch.Commit(ctx, held.Replace(it.Data, it.Expires))
}

// addPlayerAlert adds an alert that the player has not stopped since. One that is here stands.
func (run *importRun) addPlayerAlert(ctx context.Context, it store.Item) (bool, error) {
	alert, err := store.Decode[players.Alert](it)
	if err != nil || alert.Value.Removed(run.removed) {
		return false, err
	}
	return run.addMissing(ctx, it)
}

// wasRemoved reports whether an item has been removed since the file was made. A post goes with its application.
func (run *importRun) wasRemoved(key store.Key) bool {
	return run.removed.Has(key, "") || key.Kind == store.Post && run.removed.Has(store.Application.Key(key.Sort), "")
}

// damageOf returns the *store.Damage of an item that is here, if it has any. Whatever
// its kind, it is damaged if the file's copy is a JSON object or string, and it is not.
func damageOf(held, filed store.Item) error {
	if held.Format > store.Format || bytes.Equal(held.Data, filed.Data) {
		return nil
	}
	if json.Valid(filed.Data) && bytes.ContainsAny(filed.Data[:1], `{"`) &&
		(!json.Valid(held.Data) || held.Data[0] != filed.Data[0]) {
		return &store.Damage{Key: held.Key, Version: held.Version, Cause: errors.New("it is not like the file's copy")}
	}
	return checkReadable(held)
}

// addRemoval keeps the later of two markers.
func (run *importRun) addRemoval(ctx context.Context, key string, at int64) (changed bool, err error) {
	err = store.Update(ctx, run.cache, store.Removal.Key(key), func(held store.Record[int64]) ([]store.Write, error) {
		changed = at > held.Value
		if !changed {
			return nil, nil
		}
		held.Value = at
		return []store.Write{held.Put()}, nil
	})
	return changed, err
}

// addNameRules adds the file's name rules, less those that have been removed since.
func (run *importRun) addNameRules(ctx context.Context, it store.Item) (bool, error) {
	if it.Key != namerules.RulesKey { // the revision is written with the rules
		return false, nil
	}
	filed, err := store.Decode[namerules.Stored](it)
	if err != nil {
		return false, err
	}
	held, err := store.Load[namerules.Stored](ctx, run.cache, it.Key)
	if err != nil {
		return false, err
	}
	if held.Exists() && run.removed.Has(it.Key, "") {
		run.warn("the file's name rules were left out, because a long list of rules has been removed since it was made")
		return false, nil
	}
	kept := slices.DeleteFunc(filed.Value.Rules(),
		func(r namerules.Rule) bool { return run.removed.Has(it.Key, namerules.Fold(r.Words)) })
	return namerules.Import(ctx, run.cache, kept, filed.Value.Revision)
}

// addRules adds the rules for targets that have none here.
func (run *importRun) addRules(ctx context.Context, _ string, imported netlist.Policy) (changed bool, err error) {
	if err := imported.Check(); err != nil {
		return false, err
	}
	imported.Rules = slices.DeleteFunc(imported.Rules,
		func(r netlist.Rule) bool { return run.removed.Has(netlist.PolicyKey, r.Target.String()) })
	err = store.Update(ctx, run.cache, netlist.PolicyKey, func(record store.Record[netlist.Policy]) ([]store.Write, error) {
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
