package backup_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

const manyLinks = 3*store.MaxWrites + 10

// withManyLinks returns a master whose links fill several batches, and their keys in the order of an export.
func withManyLinks(t *testing.T) (m *mastertest.Master, keys []protocol.PublicKey) {
	m = mastertest.New(t)
	for i := range manyLinks {
		keys = append(keys, protocol.GenerateKey().Public())
		player := players.Player{ID: protocol.DiscordID(1e17 + i), Name: fmt.Sprint("player", i)}
		m.Check(m.Players().Link(t.Context(), player, keys[i]))
	}
	return m, keys
}

// importAsTried imports a file, and fails the test unless a dry run said what it would do.
func importAsTried(m *mastertest.Master, text string) backup.Report {
	m.T.Helper()
	contents, err := backup.Read(strings.NewReader(text))
	m.Check(err)
	tried, err := importer(m).DryRun(m.T.Context(), contents)
	m.Check(err)
	m.Spy.Drain()
	report := imported(m, text)
	if !reflect.DeepEqual(tried, report) {
		m.T.Errorf("the dry run said %+v, and the import %+v", tried, report)
	}
	return report
}

func TestABatchOfLinksIsReadInOneRoundTrip(t *testing.T) {
	t.Parallel()
	m, _ := withManyLinks(t)
	text := exported(m, backup.Full)
	wipe(m)
	if changed := importAsTried(m, text).Changed(); changed != manyLinks {
		t.Errorf("%d entries changed, want %d", changed, manyLinks)
	}
	reads := slices.DeleteFunc(m.Spy.Drain(), func(call storetest.Call) bool {
		return call.Method != storetest.Get || !call.Touches(store.LinkAccount) && !call.Touches(store.LinkKey)
	})
	if batches := manyLinks/store.MaxWrites + 1; len(reads) != batches {
		t.Errorf("%d reads of links, want one for each of %d batches", len(reads), batches)
	}
}

func TestAKeyThatAFileLinksTwiceGoesToItsFirstAccount(t *testing.T) {
	t.Parallel()
	m, keys := withManyLinks(t)
	// The last of one batch and the first of the next, which would otherwise get there sooner.
	first, second := keys[store.MaxWrites-1], keys[store.MaxWrites]
	text := strings.Replace(exported(m, backup.Full), second.String(), first.String(), 1)
	wipe(m)
	if changed := importAsTried(m, text).Changed(); changed != manyLinks-1 {
		t.Errorf("%d entries changed, want %d", changed, manyLinks-1)
	}
	pass, err := m.Players().Pass(t.Context(), first)
	m.Check(err)
	if want := fmt.Sprint("player", store.MaxWrites-1); pass.Name != want {
		t.Errorf("the key is %s's, want %s's", pass.Name, want)
	}
}

func TestABadLinkInALaterBatchStopsTheImportBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	m, keys := withManyLinks(t)
	text := strings.Replace(exported(m, backup.Full), keys[manyLinks-1].String(), protocol.PublicKey{}.String(), 1)
	wipe(m)
	before := stored(m)
	_, err := tryImport(m, text)
	if err == nil || !strings.Contains(err.Error(), "not a usable Ed25519 key") || !slices.Equal(before, stored(m)) {
		t.Errorf("got %v, with %d items stored where there were %d", err, len(stored(m)), len(before))
	}
}

// revokedAndDeleted returns a master with a revoked player who has deleted their data, and so has a key but no name.
func revokedAndDeleted(t *testing.T, id protocol.DiscordID) *mastertest.Master {
	m := mastertest.New(t)
	m.Check(m.Players().Link(t.Context(), players.Player{ID: id, Name: "nelly"}, protocol.GenerateKey().Public()))
	_, err := m.Players().Revoke(t.Context(), admin, id, "Cheating")
	m.Check(err)
	_, err = m.Players().DeleteData(t.Context(), id)
	m.Check(err)
	return m
}

func TestADeletedAccountWhoseRevocationWasLiftedIsNotImportedAsALink(t *testing.T) {
	const id = 7
	m := revokedAndDeleted(t, id)
	text := exported(m, backup.Full)
	wipe(m)
	_, err := m.Players().Revoke(t.Context(), admin, id, "Cheating")
	m.Check(err)
	_, err = m.Players().Lift(t.Context(), admin, id)
	m.Check(err)
	imported(m, text)
	if account, err := m.Players().Account(t.Context(), id); err != nil || len(account.Keys) > 0 {
		t.Errorf("the account is %+v (%v)", account, err)
	}
}

func TestALinkThatAnImportWouldRefuseCostsAnExportOnlyItself(t *testing.T) {
	m, _ := withManyLinks(t)
	nameless := store.Absent[players.Account](store.LinkAccount.Key("7"))
	nameless.Value.ID = 7
	m.Check(m.Memory.Commit(t.Context(), nameless.Put()))
	var text strings.Builder
	summary, err := backup.Full(t.Context(), &text, m.Store, m.Key.ID(), m.Now())
	m.Check(err)
	wipe(m)
	if changed := imported(m, text.String()).Changed(); len(summary.Damaged) != 1 || changed != manyLinks {
		t.Errorf("the export left out %v, and its import changed %d entries", summary.Damaged, changed)
	}
}
