package backup_test

import (
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

func TestRulesNotesAndTimersStillWorkAfterAnImportAndJoinThoseThatAreThere(t *testing.T) {
	b, ctx := newFilledMaster(t), t.Context()
	b.did(b.Registry.Suspend(ctx, admin, b.ours.ID, "", 24*time.Hour))
	text := exported(b.Master, backup.Full)
	wipe(b.Master)
	b.Master = b.Twin() // a new process
	b.did(b.Servers.AddRules(ctx, admin, []namerules.Rule{{Words: "TOAD", Reason: "ours"}, {Words: "newt"}}))
	imported(b.Master, text)

	set, err := b.Servers.NameRules(ctx)
	b.Check(err)
	want := []namerules.Rule{{Words: "newt"}, {Words: "Night Owls", ReservedFor: b.ours.ID}, {Words: "TOAD", Reason: "ours"}}
	if !slices.Equal(set.Sorted(), want) {
		t.Errorf("the rules are %+v", set.Sorted())
	}
	notes, err := b.Registry.Notes(ctx, b.ours.ID)
	if b.Check(err); len(notes) != 1 || notes[0].Text != "private note é" {
		t.Errorf("the notes are %+v", notes)
	}
	for _, step := range []struct {
		status protocol.Status
		hidden bool
	}{{protocol.Suspended, true}, {protocol.Approved, true}, {protocol.Approved, false}} {
		b.Check(b.Registry.EndTimers(ctx))
		p := b.publisher(b.ours.ID)
		if registry.WordOf(p.Words, b.Key.ID()).Status != step.status || p.Flags[hiddenServer].Hidden != step.hidden {
			t.Errorf("want %+v, got %+v", step, p)
		}
		b.Clock.Advance(24 * time.Hour)
	}
}

func TestALiveServerIsToldOfAnImportedRuleInItsNextAnswer(t *testing.T) {
	m, ctx := mastertest.New(t), t.Context()
	_, err := m.Servers.AddRules(ctx, admin, []namerules.Rule{{Words: "toad"}})
	m.Check(err)
	text := exported(m, backup.Full)
	wipe(m)
	m.Serve(routes.Publish, publish.New)
	game := m.Approved(0).Game("main")
	game.Change(func(l *protocol.Listing) { l.Name = "Toad Hall" })
	m.Clock.Advance(time.Minute)
	_, err = game.Publish(ctx)
	m.Check(err)
	imported(m, text)
	m.Clock.Advance(30 * time.Second)
	if answer, err := game.Publish(ctx); err != nil || !answer.Hidden {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestAnImportLeavesOutOnlyTheRulesThatWereRemovedSince(t *testing.T) {
	for _, happen := range []string{"wiped", "damaged"} {
		m, ctx := mastertest.New(t), t.Context()
		add := func(rules ...namerules.Rule) {
			_, err := m.Servers.AddRules(ctx, admin, rules)
			m.Check(err)
		}
		add(namerules.Rule{Words: "toad"}, namerules.Rule{Words: "newt"})
		text := exported(m, backup.Full)
		if happen == "wiped" {
			wipe(m)
			m = m.Twin()
			add(namerules.Rule{Words: "TOAD"})
		}
		_, err := m.Servers.RemoveRules(ctx, admin, []string{"toad"})
		m.Check(err)
		if happen == "damaged" {
			items, err := m.Memory.Get(ctx, namerules.RulesKey)
			m.Check(err)
			m.Check(m.Memory.Commit(ctx, items[0].Replace([]byte("{"), 0)))
		}
		imported(m, text)
		set, err := m.Twin().Servers.NameRules(ctx)
		m.Check(err)
		if !slices.Equal(set.Sorted(), []namerules.Rule{{Words: "newt"}}) {
			t.Errorf("%s: the rules are %+v", happen, set.Sorted())
		}
	}
}
