package backup

import (
	"cmp"
	"fmt"
	"slices"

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

// rebuiltKinds are the kinds that the format has fields for, and the indexes that an import makes again.
var rebuiltKinds = []store.Kind{store.Identity, store.Publisher, store.Contact, store.Application, store.KeyOwner,
	store.OwnWord, store.LinkKey}

// copiedKinds returns the kinds whose items are exported exactly as they are stored.
func copiedKinds() []store.Kind {
	return slices.DeleteFunc(store.Registry.Kinds(), func(k store.Kind) bool { return slices.Contains(rebuiltKinds, k) })
}

// exportOrder is copiedKinds, with the choices about history before the history itself. So a file that
// says that an erasure is finished has none of what was erased. An import takes them the other way round.
func exportOrder() []store.Kind {
	kinds := slices.DeleteFunc(copiedKinds(), func(k store.Kind) bool { return k == store.HistoryChoice })
	return slices.Insert(kinds, slices.Index(kinds, store.History), store.HistoryChoice)
}

func copiedKind(name string) (store.Kind, error) {
	kinds := copiedKinds()
	at := slices.IndexFunc(kinds, func(k store.Kind) bool { return k.Name == name })
	if at < 0 {
		return store.Kind{}, fmt.Errorf("registry has items of the kind %q, which this version does not know: upgrade it",
			protocol.Sanitize(name, 40))
	}
	return kinds[at], nil
}

// checkReadable returns the *store.Damage of an item whose kind has a known type, if it doesn't decode as that.
func checkReadable(it store.Item) error {
	switch {
	case it.Format > store.Format: // it is copied with its format
		return nil
	case it.Kind == store.Applicant:
		return readAs[applications.Applicant](it)
	case it.Kind == store.Audit:
		return readAs[audit.Entry](it)
	case it.Kind == store.History, it.Kind == store.HistorySample:
		return history.CheckReadable(it)
	case it.Kind == store.LinkAccount:
		return checkLink(it)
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

// checkLink counts an account that an import would refuse as damaged, or it would spoil every backup.
func checkLink(it store.Item) error {
	account, err := store.Decode[players.Account](it)
	if err != nil {
		return err
	}
	if err := account.Value.Check(); err != nil {
		return &store.Damage{Key: it.Key, Version: it.Version, Cause: err}
	}
	return nil
}

func readAs[T any](it store.Item) error {
	_, err := store.Decode[T](it)
	return err
}

var plurals = map[store.Kind]string{
	store.Applicant:     "Discord users",
	store.Audit:         "audit entries",
	store.History:       "history records",
	store.HistoryChoice: "publishers' choices about history",
	store.HistorySample: "minutes of history",
	store.LinkAccount:   "players' links",
	store.NameRules:     "records of name rules",
	store.NetlistPolicy: "records of netlist rules",
	store.Note:          "notes",
	store.PageText:      "page texts",
	store.Peer:          "peers",
	store.PlayerAlert:   "players' alerts",
	store.Post:          "Discord posts",
	store.Removal:       "records of what was deleted",
	store.Timer:         "timers",
}

// pluralOf returns what an import's report calls a kind's items.
func pluralOf(kind store.Kind) string { return cmp.Or(plurals[kind], kind.Name+" items") }
