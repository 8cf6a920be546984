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

type rig struct{ *mastertest.Master }

func newKey() protocol.PublicKey { return protocol.GenerateKey().Public() }

func (r rig) link(p players.Player) protocol.PublicKey {
	r.T.Helper()
	key := newKey()
	r.Check(r.Links().Link(r.T.Context(), p, key))
	return key
}

func (r rig) wantPass(key protocol.PublicKey, code protocol.Code) protocol.Pass {
	r.T.Helper()
	pass, err := r.Links().Pass(r.T.Context(), key)
	r.Want(code, err)
	return pass
}

func (r rig) revoke(p players.Player) {
	r.T.Helper()
	_, err := r.Links().Revoke(r.T.Context(), mastertest.Admin, p.ID, "Ban evasion")
	r.Check(err)
}

func (r rig) all() []players.Account {
	r.T.Helper()
	accounts, err := r.Links().Search(r.T.Context(), players.Filter{})
	r.Check(err)
	return accounts
}

// wantInStep checks that the stored accounts and the index of keys say the same.
func (r rig) wantInStep() {
	r.T.Helper()
	var held, indexed []string
	for _, it := range r.Memory.Items(store.Registry) {
		if it.Kind != store.LinkAccount && it.Kind != store.LinkKey {
			continue
		}
		var a players.Account // an index item is an account with only its id
		r.Check(json.Unmarshal(it.Data, &a))
		if it.Kind == store.LinkKey {
			indexed = append(indexed, it.Sort+" "+a.ID.String())
		}
		for _, k := range a.Keys {
			held = append(held, k.PublicKey.String()+" "+a.ID.String())
		}
	}
	if slices.Sort(held); !slices.Equal(held, indexed) {
		r.T.Fatalf("accounts hold %v, and the index says %v", held, indexed)
	}
}

func TestAKeyBelongsToItsNewestAccount(t *testing.T) {
	r := rig{mastertest.New(t)}
	key := r.link(nelly)
	r.Check(r.Links().Link(t.Context(), otto, key))
	if pass := r.wantPass(key, ""); pass.Account != otto.ID || pass.Name != "otto" || r.Holds("nelly") || r.Holds(nelly.ID.String()) {
		t.Errorf("got %+v, and %v", pass, r.all())
	}
}

func TestAnAccountKeepsItsMostRecentlyUsedKeys(t *testing.T) {
	r := rig{mastertest.New(t)}
	first, second, third := r.link(nelly), r.link(nelly), r.link(nelly)
	r.Clock.Advance(day)
	r.wantPass(first, "")
	fourth := r.link(nelly)
	r.Check(r.Links().Link(t.Context(), nelly, fourth)) // takes no second place
	r.wantPass(second, protocol.CodeNotLinked)
	for _, key := range []protocol.PublicKey{first, third, fourth} {
		r.wantPass(key, "")
	}
	r.wantInStep()
}

func TestARevokedAccountsKeysAreRefusedWhateverItsPlayerDoes(t *testing.T) {
	r := rig{mastertest.New(t)}
	ctx, key := t.Context(), r.link(nelly)
	r.revoke(nelly)
	r.Want(protocol.CodeConflict, r.Links().Release(ctx, nelly.ID, key.ID()))
	r.Want(protocol.CodeLinkRevoked, r.Links().Link(ctx, otto, key))
	if revoked, err := r.Links().Forget(ctx, nelly.ID); err != nil || !revoked || r.Holds("nelly") {
		t.Errorf("got %v, %v, and %v", revoked, err, r.all())
	}
	r.Clock.Advance(2 * players.Retention)
	r.Check(r.Links().Purge(ctx))
	r.Want(protocol.CodeLinkRevoked, r.Links().Link(ctx, nelly, newKey()))
	r.wantPass(key, protocol.CodeLinkRevoked)
}

func TestLiftingRestoresPassesButNotDeletedData(t *testing.T) {
	r := rig{mastertest.New(t)}
	kept, deleted := r.link(nelly), r.link(otto)
	r.revoke(nelly)
	r.revoke(otto)
	_, err := r.Links().Forget(t.Context(), otto.ID)
	r.Check(err)
	for _, p := range []players.Player{nelly, otto} {
		_, err := r.Links().Lift(t.Context(), mastertest.Admin, p.ID)
		r.Check(err)
	}
	r.wantPass(kept, "")
	r.wantPass(deleted, protocol.CodeNotLinked)
	r.link(otto)
	r.wantInStep()
}

func TestAnAccountMayBeRevokedBeforeItLinksButOnlyWithAReasonTheGameCanShow(t *testing.T) {
	r := rig{mastertest.New(t)}
	for _, reason := range []string{" ", "é", strings.Repeat("x", protocol.MaxMessage+1)} {
		_, err := r.Links().Revoke(t.Context(), mastertest.Admin, nelly.ID, reason)
		r.Want(protocol.CodeSchema, err)
	}
	for _, changed := range []bool{true, false} {
		outcome, err := r.Links().Revoke(t.Context(), mastertest.Admin, nelly.ID, "No")
		if r.Check(err); outcome.Changed != changed || (outcome.Warning != "") != changed {
			t.Errorf("got %+v", outcome)
		}
	}
	r.Want(protocol.CodeLinkRevoked, r.Links().Link(t.Context(), nelly, newKey()))
}

func TestDeletingLeavesNoTraceEvenOfALinkThatAnAdminAdded(t *testing.T) {
	r := rig{mastertest.New(t)}
	key := newKey()
	_, err := r.Links().Add(t.Context(), mastertest.Admin, nelly, key)
	r.Check(err)
	if _, err := r.Links().Forget(t.Context(), nelly.ID); err != nil || r.Holds("nelly") || r.Holds(nelly.ID.String()) || r.Holds(key.String()) {
		t.Errorf("%v: the store has %v", err, r.Memory.Items(store.Registry))
	}
}

func TestUpkeepDeletesALinkNinetyDaysAfterItsLastPass(t *testing.T) {
	r := rig{mastertest.New(t)}
	job := r.Serve(routes.Upkeep, upkeep.New).Job
	idle, used, gone := r.link(nelly), r.link(nelly), r.link(otto)
	banned := players.Player{ID: 7, Name: "banned"}
	r.link(banned)
	r.revoke(banned)
	r.Clock.Advance(players.Retention - time.Second)
	r.Check(job(t.Context()))
	if r.wantPass(used, ""); !r.Holds(idle.String()) || !r.Holds("otto") || !r.Holds("banned") {
		t.Error("something was deleted early")
	}

	r.Clock.Advance(time.Second)
	r.wantPass(gone, protocol.CodeNotLinked)
	r.Spy.Drain()
	if r.Check(r.Links().Purge(t.Context())); len(r.Spy.Drain()) != 1 {
		t.Error("a second purge within the hour read the links")
	}
	r.Clock.Advance(time.Hour)
	r.Check(job(t.Context()))
	for _, trace := range []string{idle.String(), gone.String(), "otto", otto.ID.String(), "banned"} {
		if r.Holds(trace) {
			t.Errorf("%s is still stored", trace)
		}
	}
	r.wantPass(used, "")
	r.wantInStep()
}

func TestWithoutUpkeepAnAccountExpiresAndItsIndexGoesLater(t *testing.T) {
	r := rig{mastertest.New(t)}
	key := r.link(nelly)
	r.Clock.Advance(players.Retention + store.Backstop)
	r.Check(r.Links().Purge(t.Context()))
	items, err := r.Store.Get(t.Context(), store.LinkAccount.Key(nelly.ID.String()), store.LinkKey.Key(key.String()))
	if err != nil || items[0].Exists() || items[1].Exists() {
		t.Errorf("got %v, %v", items, err)
	}
}

func TestAPassOrALinkInFlightUndoesNoRevocation(t *testing.T) {
	for name, race := range map[string]func(rig, protocol.PublicKey) error{
		"pass": func(r rig, key protocol.PublicKey) error { _, err := r.Links().Pass(t.Context(), key); return err },
		"link": func(r rig, _ protocol.PublicKey) error { return r.Links().Link(t.Context(), nelly, newKey()) },
		"move": func(r rig, key protocol.PublicKey) error { return r.Links().Link(t.Context(), otto, key) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig{mastertest.New(t)}
			key := r.link(nelly)
			r.Clock.Advance(day)
			r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit }, func() { r.revoke(nelly) })
			r.Want(protocol.CodeLinkRevoked, race(r, key))
			r.wantPass(key, protocol.CodeLinkRevoked)
		})
	}
}

func TestAccountsAndTheirIndexStayInStepUnderAnyOperations(t *testing.T) {
	r, random := rig{mastertest.New(t, "LINK_MAX_KEYS=2")}, rand.New(rand.NewPCG(1, 2))
	ctx, l, keys := t.Context(), r.Links(), []protocol.PublicKey{newKey(), newKey(), newKey(), newKey()}
	succeeded := map[int]int{}
	operate := func() {
		p, key := players.Player{ID: protocol.DiscordID(1 + random.IntN(3)), Name: "n"}, keys[random.IntN(len(keys))]
		var err error
		operation := random.IntN(12)
		switch operation {
		case 0:
			err = l.Release(ctx, p.ID, key.ID())
		case 1:
			_, err = l.Forget(ctx, p.ID)
		case 2:
			_, err = l.Unlink(ctx, mastertest.Admin, p.ID, key.ID())
		case 3:
			_, err = l.Revoke(ctx, mastertest.Admin, p.ID, "No")
		case 4, 5:
			_, err = l.Lift(ctx, mastertest.Admin, p.ID)
		case 6:
			_, err = l.Pass(ctx, key)
		case 7:
			_, err = l.Restore(ctx, players.Account{Player: p, Keys: []players.Key{{PublicKey: key, Used: r.Now().Unix()}}})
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
			r.Spy.Before(func(c storetest.Call) bool { return c.Method == storetest.Commit }, operate)
		}
		operate()
		r.Spy.Intercept(nil)
		r.wantInStep()
		r.Clock.Advance(time.Duration(random.IntN(2)) * 15 * day)
		r.Check(l.Purge(ctx))
		r.wantInStep()
	}
	if len(succeeded) != 12 {
		t.Errorf("some operation never succeeded: %v", succeeded)
	}
}

func TestALinkWhoseAnswerWasLostHasSucceeded(t *testing.T) {
	r := rig{mastertest.New(t)}
	r.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if err := proceed(); err != nil || call.Method != storetest.Commit {
			return err
		}
		return storetest.ErrInjected
	})
	r.wantPass(r.link(nelly), "")
}

func TestRestoringCopiesAccountsAndNeverLiftsARevocationOrTakesAKey(t *testing.T) {
	from, to := rig{mastertest.New(t)}, rig{mastertest.New(t)}
	moved, key := from.link(nelly), from.link(nelly)
	from.link(otto)
	from.revoke(otto)
	restore := func(want bool) {
		t.Helper()
		for _, a := range from.all() {
			if changed, err := to.Links().Restore(t.Context(), a); err != nil || changed != want {
				t.Fatalf("%s: got %v, %v", a.Name, changed, err)
			}
		}
		to.wantInStep()
	}
	restore(true)
	if diff := cmp.Diff(from.all(), to.all()); diff != "" {
		t.Error(diff)
	}
	third := players.Player{ID: 7, Name: "third"}
	to.Check(to.Links().Link(t.Context(), third, moved))
	restore(false)
	to.revoke(nelly)
	restore(false)
	to.wantPass(key, protocol.CodeLinkRevoked)
	if pass := to.wantPass(moved, ""); pass.Account != third.ID {
		t.Errorf("got %+v", pass)
	}
	for _, bad := range []players.Account{{}, {Player: players.Player{ID: 1}}, {Player: nelly, Keys: []players.Key{{}}}, {Player: nelly, Revoked: &players.Revocation{Reason: "é"}}} {
		_, err := to.Links().Restore(t.Context(), bad)
		to.Want(protocol.CodeSchema, err)
	}
}

func TestBrowsingReadsOneBatchButAWholeIDIsFoundAnywhere(t *testing.T) {
	r := rig{mastertest.New(t)}
	for i := range players.Batch {
		record := store.Absent[players.Account](store.LinkAccount.Key(fmt.Sprint(10000 + i)))
		record.Value = players.Account{Player: players.Player{ID: protocol.DiscordID(10000 + i)}, Revoked: &players.Revocation{}}
		r.Check(r.Memory.Commit(t.Context(), record.Put()))
	}
	r.link(nelly)
	browse := func(text, cursor string, want int) string {
		t.Helper()
		found, next, err := r.Links().Browse(t.Context(), players.Filter{Text: text}, cursor)
		if err != nil || len(found) != want {
			t.Fatalf("%q from %q: got %v, %v", text, cursor, found, err)
		}
		return next
	}
	if browse("nelly", browse("nelly", "", 0), 1) != "" || browse(nelly.ID.String(), "", 1) != "" {
		t.Error("there is a batch past the last")
	}
}
