package players_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

const day = 24 * time.Hour

var (
	nelly = players.Player{ID: 80351110224678912, Name: "nelly"}
	otto  = players.Player{ID: 175928847299117063, Name: "otto"}
)

type fixture struct{ *mastertest.Master }

func newKey() protocol.PublicKey { return protocol.GenerateKey().Public() }

func (f fixture) link(p players.Player) protocol.PublicKey {
	f.T.Helper()
	key := newKey()
	f.Check(f.Players().Link(f.T.Context(), p, key))
	return key
}

func (f fixture) wantPass(key protocol.PublicKey, code protocol.Code) protocol.Pass {
	f.T.Helper()
	pass, err := f.Players().Pass(f.T.Context(), key)
	f.Want(code, err)
	return pass
}

func (f fixture) revoke(p players.Player) {
	f.T.Helper()
	_, err := f.Players().Revoke(f.T.Context(), mastertest.Admin, p.ID, "Ban evasion")
	f.Check(err)
}

func (f fixture) all() []players.Account {
	f.T.Helper()
	var accounts []players.Account
	for page, err := range f.Players().Search(f.T.Context(), players.Filter{}) {
		f.Check(err)
		accounts = append(accounts, page...)
	}
	return accounts
}

// wantIndexMatches checks that the stored accounts and the index of keys say the same.
func (f fixture) wantIndexMatches() {
	f.T.Helper()
	var held, indexed []string
	for _, it := range f.Memory.Items(store.Registry) {
		if it.Kind != store.LinkAccount && it.Kind != store.LinkKey {
			continue
		}
		var a players.Account // an index item is an account with only its id
		f.Check(json.Unmarshal(it.Data, &a))
		if it.Kind == store.LinkKey {
			indexed = append(indexed, it.Sort+" "+a.ID.String())
		}
		for _, k := range a.Keys {
			held = append(held, k.PublicKey.String()+" "+a.ID.String())
		}
	}
	slices.Sort(held)
	if !slices.Equal(held, indexed) {
		f.T.Fatalf("accounts hold %v, and the index says %v", held, indexed)
	}
}

func TestAKeyBelongsToItsNewestAccount(t *testing.T) {
	f := fixture{mastertest.New(t)}
	key := f.link(nelly)
	f.Check(f.Players().Link(t.Context(), otto, key))
	pass := f.wantPass(key, "")
	if pass.Account != otto.ID || pass.Name != "otto" || f.Holds("nelly") || f.Holds(nelly.ID.String()) {
		t.Errorf("got %+v, and %v", pass, f.all())
	}
}

func TestAnAccountKeepsItsMostRecentlyUsedKeys(t *testing.T) {
	f := fixture{mastertest.New(t)}
	first, second, third := f.link(nelly), f.link(nelly), f.link(nelly)
	f.Clock.Advance(day)
	f.wantPass(first, "")
	fourth := f.link(nelly)
	f.Check(f.Players().Link(t.Context(), nelly, fourth)) // takes no second place
	f.wantPass(second, protocol.CodeNotLinked)
	for _, key := range []protocol.PublicKey{first, third, fourth} {
		f.wantPass(key, "")
	}
	f.wantIndexMatches()
}

func TestARevokedAccountsKeysAreRefusedWhateverItsPlayerDoes(t *testing.T) {
	f := fixture{mastertest.New(t)}
	ctx, key := t.Context(), f.link(nelly)
	f.revoke(nelly)
	f.Want(protocol.CodeConflict, f.Players().UnlinkOwn(ctx, nelly.ID, key.ID()))
	f.Want(protocol.CodeLinkRevoked, f.Players().Link(ctx, otto, key))
	if revoked, err := f.Players().DeleteData(ctx, nelly.ID); err != nil || !revoked || f.Holds("nelly") {
		t.Errorf("got %v, %v, and %v", revoked, err, f.all())
	}
	f.Clock.Advance(2 * players.Retention)
	f.Check(f.Players().Purge(ctx))
	f.Want(protocol.CodeLinkRevoked, f.Players().Link(ctx, nelly, newKey()))
	f.wantPass(key, protocol.CodeLinkRevoked)
}

func TestLiftingRestoresPassesButNotDeletedData(t *testing.T) {
	f := fixture{mastertest.New(t)}
	kept, deleted := f.link(nelly), f.link(otto)
	f.revoke(nelly)
	f.revoke(otto)
	_, err := f.Players().DeleteData(t.Context(), otto.ID)
	f.Check(err)
	for _, p := range []players.Player{nelly, otto} {
		_, err := f.Players().Lift(t.Context(), mastertest.Admin, p.ID)
		f.Check(err)
	}
	f.wantPass(kept, "")
	f.wantPass(deleted, protocol.CodeNotLinked)
	f.link(otto)
	f.wantIndexMatches()
}

func TestAnAccountMayBeRevokedBeforeItLinksButOnlyWithAReasonTheGameCanShow(t *testing.T) {
	f := fixture{mastertest.New(t)}
	for _, reason := range []string{" ", "é", strings.Repeat("x", protocol.MaxMessage+1)} {
		_, err := f.Players().Revoke(t.Context(), mastertest.Admin, nelly.ID, reason)
		f.Want(protocol.CodeSchema, err)
	}
	for _, changed := range []bool{true, false} {
		outcome, err := f.Players().Revoke(t.Context(), mastertest.Admin, nelly.ID, "No")
		f.Check(err)
		if outcome.Changed != changed || (outcome.Warning != "") != changed {
			t.Errorf("got %+v", outcome)
		}
	}
	f.Want(protocol.CodeLinkRevoked, f.Players().Link(t.Context(), nelly, newKey()))
}

func TestDeletingLeavesNoTraceEvenOfALinkThatAnAdminAdded(t *testing.T) {
	f := fixture{mastertest.New(t)}
	key := newKey()
	_, err := f.Players().Add(t.Context(), mastertest.Admin, nelly, key)
	f.Check(err)
	_, err = f.Players().DeleteData(t.Context(), nelly.ID)
	if err != nil || f.Holds("nelly") || f.Holds(nelly.ID.String()) || f.Holds(key.String()) {
		t.Errorf("%v: the store has %v", err, f.Memory.Items(store.Registry))
	}
}

func TestUpkeepDeletesALinkNinetyDaysAfterItsLastPass(t *testing.T) {
	f := fixture{mastertest.New(t)}
	job := f.Serve(routes.Upkeep, upkeep.New).Job
	idle, used, gone := f.link(nelly), f.link(nelly), f.link(otto)
	banned := players.Player{ID: 7, Name: "banned"}
	f.link(banned)
	f.revoke(banned)
	f.RunFor(players.Retention - time.Second)
	f.Check(job(t.Context()))
	f.wantPass(used, "")
	if !f.Holds(idle.String()) || !f.Holds("otto") || !f.Holds("banned") {
		t.Error("something was deleted early")
	}

	f.Clock.Advance(time.Second)
	f.wantPass(gone, protocol.CodeNotLinked)
	f.Spy.Drain()
	f.Check(f.Players().Purge(t.Context()))
	if len(f.Spy.Drain()) != 1 {
		t.Error("a second purge within the hour read the links")
	}
	f.Clock.Advance(time.Hour)
	f.Check(job(t.Context()))
	for _, trace := range []string{idle.String(), gone.String(), "otto", otto.ID.String(), "banned"} {
		if f.Holds(trace) {
			t.Errorf("%s is still stored", trace)
		}
	}
	f.wantPass(used, "")
	f.wantIndexMatches()
}

func TestWithoutUpkeepAnAccountExpiresAndItsIndexGoesLater(t *testing.T) {
	f := fixture{mastertest.New(t)}
	key := f.link(nelly)
	f.Clock.Advance(players.Retention + store.ExpiryMargin)
	f.Check(f.Players().Purge(t.Context()))
	items, err := f.Store.Get(t.Context(), store.LinkAccount.Key(nelly.ID.String()), store.LinkKey.Key(key.String()))
	if err != nil || items[0].Exists() || items[1].Exists() {
		t.Errorf("got %v, %v", items, err)
	}
}

func TestAPassOrALinkInFlightUndoesNoRevocation(t *testing.T) {
	for name, race := range map[string]func(fixture, protocol.PublicKey) error{
		"pass": func(f fixture, key protocol.PublicKey) error {
			_, err := f.Players().Pass(t.Context(), key)
			return err
		},
		"link": func(f fixture, _ protocol.PublicKey) error { return f.Players().Link(t.Context(), nelly, newKey()) },
		"move": func(f fixture, key protocol.PublicKey) error { return f.Players().Link(t.Context(), otto, key) },
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture{mastertest.New(t)}
			key := f.link(nelly)
			f.Clock.Advance(day)
			f.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit }, func() { f.revoke(nelly) })
			f.Want(protocol.CodeLinkRevoked, race(f, key))
			f.wantPass(key, protocol.CodeLinkRevoked)
		})
	}
}

func TestAccountsAndTheirIndexMatchUnderAnyOperations(t *testing.T) {
	f, random := fixture{mastertest.New(t, "LINK_MAX_KEYS=2")}, rand.New(rand.NewPCG(1, 2))
	ctx, l, keys := t.Context(), f.Players(), []protocol.PublicKey{newKey(), newKey(), newKey(), newKey()}
	succeeded := map[int]int{}
	operate := func() {
		p, key := players.Player{ID: protocol.DiscordID(1 + random.IntN(3)), Name: "n"}, keys[random.IntN(len(keys))]
		var err error
		operation := random.IntN(12)
		switch operation {
		case 0:
			err = l.UnlinkOwn(ctx, p.ID, key.ID())
		case 1:
			_, err = l.DeleteData(ctx, p.ID)
		case 2:
			_, err = l.Unlink(ctx, mastertest.Admin, p.ID, key.ID())
		case 3:
			_, err = l.Revoke(ctx, mastertest.Admin, p.ID, "No")
		case 4, 5:
			_, err = l.Lift(ctx, mastertest.Admin, p.ID)
		case 6:
			_, err = l.Pass(ctx, key)
		case 7:
			_, err = l.Restore(ctx, players.Account{Player: p, Keys: []players.Key{{PublicKey: key, Used: f.Now().Unix()}}})
		default:
			err = l.Link(ctx, p, key)
		}
		if err == nil {
			succeeded[operation]++
		} else if protocol.CodeOf(err) == protocol.CodeInternal {
			t.Fatal(err)
		}
	}
	for step := range 600 {
		if step%10 == 0 { // another operation, between this one's reads and its commit
			f.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit }, operate)
		}
		operate()
		f.Spy.Intercept(nil)
		f.wantIndexMatches()
		f.Clock.Advance(time.Duration(random.IntN(2)) * 15 * day)
		f.Check(l.Purge(ctx))
		f.wantIndexMatches()
	}
	if len(succeeded) != 12 {
		t.Errorf("some operation never succeeded: %v", succeeded)
	}
}

func TestALinkWhoseAnswerWasLostHasSucceeded(t *testing.T) {
	f := fixture{mastertest.New(t)}
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if err := proceed(); err != nil || call.Method != storetest.Commit {
			return err
		}
		return storetest.ErrInjected
	})
	f.wantPass(f.link(nelly), "")
}

func TestRestoringCopiesAccountsAndNeverLiftsARevocationOrTakesAKey(t *testing.T) {
	from, to := fixture{mastertest.New(t)}, fixture{mastertest.New(t)}
	moved, key := from.link(nelly), from.link(nelly)
	from.link(otto)
	from.revoke(otto)
	restore := func(want bool) {
		t.Helper()
		for _, a := range from.all() {
			if changed, err := to.Players().Restore(t.Context(), a); err != nil || changed != want {
				t.Fatalf("%s: got %v, %v", a.Name, changed, err)
			}
		}
		to.wantIndexMatches()
	}
	restore(true)
	if diff := cmp.Diff(from.all(), to.all()); diff != "" {
		t.Error(diff)
	}
	third := players.Player{ID: 7, Name: "third"}
	to.Check(to.Players().Link(t.Context(), third, moved))
	restore(false)
	to.revoke(nelly)
	restore(false)
	to.wantPass(key, protocol.CodeLinkRevoked)
	if pass := to.wantPass(moved, ""); pass.Account != third.ID {
		t.Errorf("got %+v", pass)
	}
	for _, bad := range []players.Account{
		{}, {Player: players.Player{ID: 1}}, {Player: nelly, Keys: []players.Key{{}}},
		{Player: nelly, Revoked: &players.Revocation{Reason: "é"}},
	} {
		to.Want(protocol.CodeSchema, bad.Check())
	}
}

func TestBrowsingReadsOneBatchButAWholeIDIsFoundAnywhere(t *testing.T) {
	f := fixture{mastertest.New(t)}
	for i := range players.PageSize {
		record := store.Absent[players.Account](store.LinkAccount.Key(fmt.Sprint(10000 + i)))
		record.Value = players.Account{Player: players.Player{ID: protocol.DiscordID(10000 + i)},
			Revoked: &players.Revocation{}}
		f.Check(f.Memory.Commit(t.Context(), record.Put()))
	}
	f.link(nelly)
	browse := func(text, cursor string, want int) string {
		t.Helper()
		page, err := f.Players().Browse(t.Context(), players.Filter{Text: text}, cursor, 50)
		if err != nil || len(page.Records) != want {
			t.Fatalf("%q from %q: got %v, %v", text, cursor, page.Records, err)
		}
		return page.Next
	}
	if browse("nelly", browse("nelly", "", 0), 1) != "" || browse(nelly.ID.String(), "", 1) != "" {
		t.Error("there is a batch past the last")
	}
}

func TestAnAdminIsToldWhichKeyMadeRoomForANewOne(t *testing.T) {
	f := fixture{mastertest.New(t, "LINK_MAX_KEYS=1")}
	first := f.link(nelly)
	outcome, err := f.Players().Add(t.Context(), mastertest.Admin, nelly, newKey())
	if want := "to make room"; err != nil || !strings.Contains(outcome.Summary, want) ||
		!strings.Contains(outcome.Summary, string(first.ID())) {
		t.Errorf("got %+v, %v", outcome, err)
	}
}
