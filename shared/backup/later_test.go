package backup_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

// removals are the ways to delete or lift something that newFilledMaster has.
var removals = map[string]func(b *filledMaster){
	"an erased contact": func(b *filledMaster) { b.did(b.Applications.ForgetContact(b.T.Context(), admin, b.ours.ID)) },
	"a lifted block":    func(b *filledMaster) { b.did(b.Applications.Unblock(b.T.Context(), admin, blockedID)) },
	"a lifted ban":      func(b *filledMaster) { b.did(b.links().Lift(b.T.Context(), admin, cheatID)) },
	"a removed link":    func(b *filledMaster) { b.did(b.links().Unlink(b.T.Context(), admin, playerID, b.player.ID())) },
	"a player's own unlinking": func(b *filledMaster) {
		b.Check(b.links().UnlinkOwn(b.T.Context(), playerID, b.player.ID()))
	},
	"a player's stopped alert": func(b *filledMaster) { b.Check(b.links().DeleteAlert(b.T.Context(), playerID)) },
	"a player's deleted data": func(b *filledMaster) {
		_, err := b.links().DeleteData(b.T.Context(), playerID)
		b.Check(err)
	},
	"data deleted under a ban that was then lifted": func(b *filledMaster) {
		_, err := b.links().DeleteData(b.T.Context(), cheatID)
		b.Check(err)
		b.did(b.links().Lift(b.T.Context(), admin, cheatID))
	},
	"a removed netlist rule": func(b *filledMaster) {
		b.did(b.Netlist().RemoveRule(b.T.Context(), admin, netlist.Target{System: 64500}))
	},
	"a note": func(b *filledMaster) {
		notes, err := b.Registry.Notes(b.T.Context(), b.ours.ID)
		b.Check(err)
		b.did(b.Registry.RemoveNote(b.T.Context(), admin, b.ours.ID, notes[0].ID))
	},
	"a name rule": func(b *filledMaster) {
		rules, err := b.Servers.NameRules(b.T.Context())
		b.Check(err)
		b.did(b.Servers.RemoveRules(b.T.Context(), admin, []string{rules.Rules[0].Words}))
	},
	"a page's text": func(b *filledMaster) {
		_, err := pagetext.New(b.Store, b.Now).Reset(b.T.Context(), admin, pagetext.Terms)
		b.Check(err)
	},
	"an application that was denied, and deleted since": func(b *filledMaster) {
		_, err := b.Applications.Deny(b.T.Context(), admin, b.pending.ID, "no")
		b.Check(err)
		b.Clock.Advance(applications.ClosedRetention)
		b.Check(b.Applications.Purge(b.T.Context()))
	},
	"a hide lifted in the second of the backup": func(b *filledMaster) {
		b.Clock.Advance(-time.Minute)
		b.did(b.Registry.Unhide(b.T.Context(), admin, b.ours.ID, hiddenServer))
	},
}

func TestWhatWasDeletedOrLiftedAfterABackupStaysSo(t *testing.T) {
	for name, remove := range removals {
		t.Run(name, func(t *testing.T) {
			b := newFilledMaster(t)
			_, err := pagetext.New(b.Store, b.Now).Set(t.Context(), admin, pagetext.Terms, []byte("Our terms"), false)
			b.Check(err)
			old := exported(b.Master, backup.Full)
			remove(b)
			want, newer := stored(b.Master), exported(b.Master, backup.Full)
			imported(b.Master, old)
			if diff := cmp.Diff(want, stored(b.Master)); diff != "" {
				t.Fatal(diff)
			}
			wipe(b.Master)
			imported(b.Master, newer)
			imported(b.Master, old)
			if diff := cmp.Diff(want, stored(b.Master)); diff != "" {
				t.Errorf("after a move: %s", diff)
			}
		})
	}
}

func TestAnErasureLeavesNothingPersonal(t *testing.T) {
	b := newFilledMaster(t)
	removals["a player's deleted data"](b)
	for _, personal := range []string{playerID.String(), "private player", b.player.String()} {
		if b.Holds(personal) {
			t.Errorf("the store holds %q", personal)
		}
	}
}

func TestWhatWasMadeAgainAfterItsRemovalIsRestored(t *testing.T) {
	b := newFilledMaster(t)
	removals["a removed link"](b)
	removals["a lifted ban"](b)
	b.Clock.Advance(-time.Hour) // the order of events doesn't rest on the clock
	b.did(b.links().Add(t.Context(), admin, players.Player{ID: playerID, Name: "back"}, b.player))
	b.did(b.links().Revoke(t.Context(), admin, cheatID, "again"))
	text := exported(b.Master, backup.Full)
	for _, it := range b.Memory.Items(store.Registry) {
		if it.Kind == store.LinkAccount || it.Kind == store.LinkKey {
			b.Check(b.Memory.Commit(t.Context(), it.Delete()))
		}
	}
	imported(b.Master, text)
	_, err := b.links().Pass(t.Context(), b.player)
	b.Check(err)
	_, err = b.links().Add(t.Context(), admin, players.Player{ID: cheatID, Name: "x"}, protocol.GenerateKey().Public())
	b.Want(protocol.CodeLinkRevoked, err)
}

func TestASuspensionDatedByAWrongClockIsNotBroughtBack(t *testing.T) {
	b := newFilledMaster(t)
	b.Clock.Advance(24 * time.Hour)
	b.did(b.Registry.Suspend(t.Context(), admin, b.ours.ID, "", 0))
	old := exported(b.Master, backup.Full)
	b.Clock.Advance(-24 * time.Hour)
	b.did(b.Registry.Resume(t.Context(), admin, b.ours.ID))
	_, err := b.Registry.Share(t.Context(), 0)
	b.Check(err)
	imported(b.Master, old)
	if p := b.publisher(b.ours.ID); b.Registry.Standing(p).Status != protocol.Approved || p.LastDecisionAt > b.Now().Unix()+60 {
		t.Errorf("the publisher is %+v", p)
	}
}
