package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

// checkReadable returns the *store.Damage of an item whose kind has a known type, if it doesn't decode as that.
func checkReadable(it store.Item) error {
	switch {
	case it.Format > store.Format: // it is copied with its format
		return nil
	case it.Kind == store.Applicant:
		return readAs[applications.Applicant](it)
	case it.Kind == store.Audit:
		return readAs[audit.Entry](it)
	case it.Kind == store.HistorySample:
		return history.CheckSample(it)
	case it.Kind == store.LinkAccount:
		return readAs[players.Account](it)
	case it.Kind == store.NetlistPolicy:
		return readAs[netlist.Policy](it)
	case it.Kind == store.Note:
		return readAs[registry.Note](it)
	case it.Kind == store.PageText:
		return readAs[pagetext.Text](it)
	case it.Kind == store.PlayerAlert:
		return readAs[players.Alert](it)
	case it.Kind == store.Removal:
		return readAs[int64](it)
	case it.Key == namerules.RulesKey:
		return readAs[namerules.Stored](it)
	}
	return nil
}

func readAs[T any](it store.Item) error {
	_, err := store.Decode[T](it)
	return err
}

// itemRule imports one of the file's items, and reports whether that changed anything.
type itemRule func(ctx context.Context, it store.Item) (changed bool, err error)

// mergeRule returns how a kind's items are joined to those that are here, or nil if those
// stay as they are. A rule leaves out what p.removed has.
func (p *pass) mergeRule(kind store.Kind) itemRule {
	switch kind {
	case store.Applicant:
		return decoded(func(ctx context.Context, id string, a applications.Applicant) (bool, error) {
			return p.applications.ImportApplicant(ctx, id, a.Less(id, p.removed))
		})
	case store.LinkAccount:
		links := players.New(p.cache, p.Now, p.Settings)
		return decoded(func(ctx context.Context, _ string, a players.Account) (bool, error) {
			if a, kept := a.Less(p.removed); kept {
				return links.Restore(ctx, a)
			}
			return false, nil
		})
	case store.PlayerAlert:
		return p.addPlayerAlert
	case store.History, store.HistoryChoice:
		return p.history().Importer(p.removed)
	case store.NameRules:
		return p.addNameRules
	case store.NetlistPolicy:
		return decoded(p.addRules)
	case store.Removal:
		return decoded(p.addRemoval)
	}
	return nil
}

func (p *pass) history() *history.History {
	return history.New(p.cache, p.Now, p.Log, p.Settings, p.registry, nil)
}

// applyErasures deletes the history that the file says was erased. The choices themselves are imported,
// counted and warned of later.
func (p *pass) applyErasures(ctx context.Context) error {
	var mu sync.Mutex
	return p.itemsOf(store.HistoryChoice, func(p *pass, ctx context.Context, it store.Item) (bool, error) {
		leaveOut, err := p.history().ApplyErasure(ctx, it)
		if leaveOut {
			mu.Lock()
			defer mu.Unlock()
			p.removed.Add(it.Key)
		}
		return false, err
	}).importAll(ctx, p.on(p.cache))
}

func (p *pass) importItems(ctx context.Context, kind store.Kind) error {
	spans := p.file.items[kind]
	if kind == store.Outbox {
		// Nothing says whether they have been delivered since.
		if len(spans) > 0 {
			p.warn("%d Discord messages were still unsent at the time of the export, and will not be sent", len(spans))
		}
		return nil
	}
	all := p.itemsOf(kind, func(p *pass, ctx context.Context, it store.Item) (bool, error) {
		if rule := p.mergeRule(kind); rule != nil {
			return rule(ctx, it)
		}
		return p.addMissing(ctx, it)
	})
	all.items = itemsReadFor
	// Publishers and applications add to the applicants.
	all.independent = kind != store.Applicant && (kind != store.LinkAccount || !p.keyLinkedTwice)
	return all.importAll(ctx, p)
}

// itemsOf returns the file's items of a kind, as independent entries that read nothing.
func (p *pass) itemsOf(kind store.Kind, importOne func(*pass, context.Context, store.Item) (bool, error)) entries[store.Item] {
	return entries[store.Item]{
		what: kind.Name + " items", spans: p.file.items[kind], independent: true,
		entryAt: func(at span) (store.Item, error) { return p.file.itemAt(kind, at) },
		items:   func(store.Item) []store.Key { return nil },
		importOne: func(p *pass, ctx context.Context, it store.Item) (bool, error) {
			changed, err := importOne(p, ctx, it)
			if err != nil {
				return p.note(kind.Name+" item "+protocol.Sanitize(it.Sort, 80), registry.Merged{}, err)
			}
			return changed, nil
		},
	}
}

// itemsReadFor returns the stored items that importing one of the file's reads.
func itemsReadFor(it store.Item) []store.Key {
	if it.Kind == store.LinkAccount {
		if account, err := store.Decode[players.Account](it); err == nil { // the merge rule reports any error
			return account.Value.Items()
		}
	}
	return []store.Key{it.Key}
}

// checkItems calls check, concurrently, with each of the file's items of a kind.
func (p *pass) checkItems(ctx context.Context, kind store.Kind, check func(store.Item) error) error {
	return p.itemsOf(kind, func(_ *pass, _ context.Context, it store.Item) (bool, error) {
		return false, check(it)
	}).importAll(ctx, p)
}

// checkLinks refuses an account that Restore would, and reports whether two accounts have the same key.
func (p *pass) checkLinks(ctx context.Context) (keyLinkedTwice bool, err error) {
	var mu sync.Mutex
	seen := map[protocol.PublicKey]bool{}
	err = p.checkItems(ctx, store.LinkAccount, func(it store.Item) error {
		record, err := store.Decode[players.Account](it)
		account, kept := record.Value.Less(p.removed)
		if err != nil || !kept {
			return err
		}
		mu.Lock()
		for _, k := range account.Keys {
			keyLinkedTwice, seen[k.PublicKey] = keyLinkedTwice || seen[k.PublicKey], true
		}
		mu.Unlock()
		return account.Check()
	})
	return keyLinkedTwice, err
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
func (p *pass) addMissing(ctx context.Context, it store.Item) (bool, error) {
	if it.Expired(p.Now()) || p.wasRemoved(it.Key) {
		return false, nil
	}
	items, err := p.cache.Get(ctx, it.Key)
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
	if err := checkReadable(it); err != nil || p.batch == nil {
		return err == nil, err
	}
	return true, p.batch.Commit(ctx, held.Replace(it.Data, it.Expires))
}

// addPlayerAlert adds an alert that the player has not stopped since. One that is here stands.
func (p *pass) addPlayerAlert(ctx context.Context, it store.Item) (bool, error) {
	alert, err := store.Decode[players.Alert](it)
	if err != nil || alert.Value.Removed(p.removed) {
		return false, err
	}
	return p.addMissing(ctx, it)
}

// wasRemoved reports whether an item has been removed since the file was made. A post goes with its application.
func (p *pass) wasRemoved(key store.Key) bool {
	return p.removed.Has(key, "") || key.Kind == store.Post && p.removed.Has(store.Application.Key(key.Sort), "")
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
func (p *pass) addRemoval(ctx context.Context, key string, at int64) (changed bool, err error) {
	err = store.Update(ctx, p.cache, store.Removal.Key(key), func(held store.Record[int64]) ([]store.Write, error) {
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
func (p *pass) addNameRules(ctx context.Context, it store.Item) (bool, error) {
	if it.Key != namerules.RulesKey { // the revision is written with the rules
		return false, nil
	}
	filed, err := store.Decode[namerules.Stored](it)
	if err != nil {
		return false, err
	}
	held, err := store.Load[namerules.Stored](ctx, p.cache, it.Key)
	if err != nil {
		return false, err
	}
	if held.Exists() && p.removed.Has(it.Key, "") {
		p.warn("the file's name rules were left out, because a long list of rules has been removed since it was made")
		return false, nil
	}
	kept := slices.DeleteFunc(filed.Value.Rules(),
		func(r namerules.Rule) bool { return p.removed.Has(it.Key, namerules.Fold(r.Words)) })
	return namerules.Import(ctx, p.cache, kept, filed.Value.Revision)
}

// addRules adds the rules for targets that have none here.
func (p *pass) addRules(ctx context.Context, _ string, imported netlist.Policy) (changed bool, err error) {
	if err := imported.Check(); err != nil {
		return false, err
	}
	imported.Rules = slices.DeleteFunc(imported.Rules,
		func(r netlist.Rule) bool { return p.removed.Has(netlist.PolicyKey, r.Target.String()) })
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
