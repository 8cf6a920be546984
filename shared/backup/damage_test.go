package backup_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

func (b *filledMaster) damage(key store.Key, junk string) {
	items, err := b.Memory.Get(b.T.Context(), key)
	b.Check(err)
	b.Check(b.Memory.Commit(b.T.Context(), items[0].Replace([]byte(junk), items[0].Expires)))
}

func TestADamagedItemOfAnyKindStopsNoExportAndIsMendedByAnImport(t *testing.T) {
	b := newFilledMaster(t)
	want, good := stored(b.Master), exported(b.Master, backup.Full)
	for _, it := range b.Memory.Items(store.Registry) {
		// Notices are never imported, and only JSON can be told from damage.
		if it.Kind == store.Outbox || !strings.HasPrefix(string(it.Data), `{"`) {
			continue
		}
		for _, junk := range []string{"\xff{", `[1]`} {
			b.damage(it.Key, junk)
			partial := exported(b.Master, backup.Full)
			report := imported(b.Master, good)
			if diff := cmp.Diff(want, stored(b.Master)); diff != "" {
				t.Fatalf("a %s item of %q: %s", it.Kind.Name, junk, diff)
			}
			if !slices.ContainsFunc(report.Warnings, func(w string) bool { return strings.Contains(w, it.Sort) }) {
				t.Fatalf("the import said nothing of %s %s: %q", it.Kind.Name, it.Sort, report.Warnings)
			}
			if again := imported(b.Master, partial); again.Changed() != 0 {
				t.Fatalf("an export made with a damaged %s item changed %+v", it.Kind.Name, again)
			}
		}
	}
}

func TestADamagedPublisherCanBeRevokedAndStaysSoWhenItIsMended(t *testing.T) {
	for _, junk := range []string{"{", "{}"} {
		b := newFilledMaster(t)
		name, good := b.publisher(b.ours.ID).Name, exported(b.Master, backup.Full)
		b.damage(store.Publisher.Key(string(b.ours.ID)), junk)
		b.did(b.Registry.Revoke(t.Context(), admin, b.ours.ID, "Cheats"))
		b.Want(protocol.CodeKeyRevoked, b.Registry.MayPublish(b.publisher(b.ours.ID), b.ours.Key.Public()))
		imported(b.Master, good)
		if p := b.publisher(b.ours.ID); p.Name != name || b.Registry.Standing(p).Status != protocol.Revoked {
			t.Errorf("the publisher is %+v", p)
		}
	}
}

func TestAPeerNeitherOverwritesADamagedPublisherNorIsHeldUpByIt(t *testing.T) {
	b := newFilledMaster(t)
	b.damage(store.Publisher.Key(string(b.theirs.ID)), "{")
	later := b.peer.Approved(0)
	b.mergePeer()
	b.publisher(later.ID)
	imported(b.Master, exported(b.peer, backup.Public))
	if _, err := b.Registry.Publisher(t.Context(), b.theirs.ID); err == nil {
		t.Error("our own word on the publisher, which may have been a revocation, is gone without a trace")
	}
}

func TestAnItemThatIsDamagedInTheFileCostsOnlyItself(t *testing.T) {
	b := newFilledMaster(t)
	text := strings.Replace(exported(b.Master, backup.Full), `"linkaccount": [`,
		`"linkaccount": [{"key":"7","format":1,"bytes":"ew=="},`, 1)
	wipe(b.Master)
	if warnings := strings.Join(imported(b.Master, text).Warnings, "\n"); !strings.Contains(warnings, "item 7 was left out") {
		t.Errorf("the warnings are %q", warnings)
	}
	_, err := b.links().Pass(t.Context(), b.player)
	b.Check(err)
}
