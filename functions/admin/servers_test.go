package admin

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func (f *fixture) wantListed(count int) {
	f.T.Helper()
	if got := len(f.Listed()); got != count {
		f.T.Fatalf("%d servers are listed, want %d", got, count)
	}
}

func TestAServerCanBeHiddenAndShownAgain(t *testing.T) {
	f, _ := startWithDiscord(t)
	game, _ := f.listed(f.Approved(0), "one")
	page := f.signIn(alex).Open(serversPath+"?q=8.8.4.4").Want(http.StatusOK, "8.8.4.4:2302 1").Follow("Simulated one").
		Want(http.StatusOK, "Serial 1", "Address 8.8.4.4:2302").
		Submit("hide", "reason=Offensive name").
		Want(http.StatusOK, "Server "+string(game.ID())+" is hidden", "Why it isn't listed Offensive name")
	f.wantListed(0)
	page.Submit("unhide").Want(http.StatusOK, "no longer hidden")
	f.wantListed(1)
}

func TestASilentServerIsExplainedAndCanBeProbedAgainOrTrusted(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	f.listed(o, "good")
	_, err := o.Game("silent").Publish(t.Context())
	f.Check(err)
	f.Probe(false)
	page := f.signIn(alex).Open(serversPath+"?show=live+but+unlisted").Want(http.StatusOK, "2302").Lacks("Simulated good").
		Follow("Simulated silent").Want(http.StatusOK, "Why it isn't listed", "firewall")

	trusted := page.Submit("trust").Want(http.StatusOK, "listed without a probe").Lacks("Probe again")
	f.wantListed(2)
	trusted.Submit("untrust").Want(http.StatusOK, "no longer trusted")
	f.Probe(false)
	f.wantListed(1)

	page.Submit("probe").Want(http.StatusOK, "is being probed")
	f.Probe(true)
	f.wantListed(2)
	f.Clock.Advance(2 * time.Minute)
	page.Submit("probe").Want(http.StatusConflict, "not live")
}

func TestUnhidingAServerThatHasNoRecordLeftLeadsToItsPublisher(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	_, err := f.Registry.Hide(t.Context(), alex, o.ID, "0123456789abcdef", registry.Hiding{})
	f.Check(err)
	f.signIn(alex).Open(serversPath+"?show=hidden").Follow("0123456789abcdef").Submit("unhide").
		Want(http.StatusOK, "no longer hidden", "Each master's decision")
}

func TestTheOldPageOfAServerWhoseKeyChangedHandsChangesNothing(t *testing.T) {
	f := start(t)
	former, present := f.Approved(0), f.Approved(0)
	_, oldPath := f.listed(former, "one")
	key := former.Key.Public()
	from, err := f.Registry.Publisher(t.Context(), former.ID)
	f.Check(err)
	to, err := f.Registry.Publisher(t.Context(), present.ID)
	f.Check(err)
	from.Keys, to.Keys, present.Key = nil, from.Keys, former.Key
	put(f, registry.PublisherKey(from.ID), from)
	put(f, registry.PublisherKey(to.ID), to)
	put(f, store.KeyOwner.Key(string(key.ID())), registry.Owner{PublicKey: key, Publisher: to.ID})
	f.Clock.Advance(2 * time.Minute)
	_, newPath := f.listed(present, "one")

	b := f.signIn(alex)
	b.Open(oldPath).Submit("hide").Want(http.StatusConflict, "now belongs to "+string(present.ID))
	f.wantListed(1)
	b.Open(newPath).Submit("hide").Want(http.StatusOK, "is hidden")
	f.wantListed(0)
}

func TestWhatDoesNotExistIsNotFound(t *testing.T) {
	f := start(t)
	b, publisher := f.signIn(alex), publishersPath+"/"+string(f.Approved(0).ID)
	for _, path := range []string{applicationsPath + "/a_none", applicationsPath + "/%ff", publishersPath + "/p_none",
		publishersPath + "/p_none/servers/0123456789abcdef", publisher + "/servers/0123456789abcdef",
		publishersPath + "/%ff/servers/x"} {
		b.Open(path).Want(http.StatusNotFound, "There is no")
	}
}

// copied returns a listed game, and another publisher's that has its host key.
func copied(f *fixture) (holder, refused *gamesim.Game, refusedOperator mastertest.Operator) {
	holder, _ = f.listed(f.Approved(0), "holder")
	refusedOperator = f.Approved(0)
	refused = refusedOperator.Game("refused")
	refused.Host = holder.Host
	_, err := refused.Publish(f.T.Context())
	f.Want(protocol.CodeListingTaken, err)
	return holder, refused, refusedOperator
}

func TestHidingTheHolderEndsADispute(t *testing.T) {
	f := start(t)
	_, refused, _ := copied(f)
	b := f.signIn(alex)
	page := b.Open(home).Follow("1 dispute over a host key").Want(http.StatusOK, "open Simulated refused", "listing_taken")
	page.Follow("Simulated refused").Want(http.StatusOK, "Last refusal listing_taken")
	page.Follow("Simulated holder").Submit("hide")
	b.Open(home).Lacks("dispute over")
	_, err := refused.Publish(t.Context())
	f.Check(err)
	b.Open(disputesPath).Want(http.StatusOK, "over Simulated refused")
}

func TestSuspendingTheRefusedPublisherEndsADispute(t *testing.T) {
	f := start(t)
	_, _, o := copied(f)
	b := f.signIn(alex)
	b.Open(publishersPath + "/" + string(o.ID)).Submit("suspend")
	b.Open(disputesPath).Want(http.StatusOK, "over Simulated refused")
}

func TestADisputeThatGoesOnStaysOpenAndIsWrittenOnlyEveryTenMinutes(t *testing.T) {
	f := start(t)
	holder, refused, _ := copied(f)
	b := f.signIn(alex)
	// publish keeps the games publishing for half an hour, and returns the writes of refusals.
	publish := func(games ...*gamesim.Game) (writes int) {
		for range 60 {
			f.Clock.Advance(30 * time.Second)
			for _, game := range games {
				_, _ = game.Publish(t.Context()) // one is refused
			}
		}
		for _, call := range f.Spy.Drain() {
			if call.Method == storetest.Commit && call.Touches(store.Refusal) {
				writes++
			}
		}
		return writes
	}
	f.Spy.Drain()
	if writes := publish(holder, refused); writes != 3 {
		t.Errorf("60 refusals made %d writes, want 3", writes)
	}
	b.Open(disputesPath).Want(http.StatusOK, "open Simulated refused")
	publish(holder)
	b.Open(disputesPath).Want(http.StatusOK, "over Simulated refused")
}

func TestATakeoverIsShown(t *testing.T) {
	f := start(t)
	replayer, host := f.Approved(0).Game("replayer"), f.Approved(0).Game("host")
	host.Host = replayer.Host
	replay := replayer.Next()
	for range 5 {
		_, err := replayer.Client.Publish(t.Context(), replay)
		f.Check(err)
		f.Clock.Advance(30 * time.Second)
	}
	host.Next()
	_, err := host.Publish(t.Context())
	f.Check(err)
	f.signIn(alex).Open(disputesPath).Want(http.StatusOK, "Simulated replayer", "Simulated host", "The key was taken over")
}

func TestTheTableSaysThatAListedServerWhosePublishesAreRefusedWillExpire(t *testing.T) {
	f := start(t)
	game, _ := f.listed(f.Approved(0), "one")
	f.Clock.Advance(30 * time.Second)
	game.Region = "!"
	_, err := game.Publish(t.Context())
	f.Want(protocol.CodeSchema, err)
	f.signIn(alex).Open(serversPath).Want(http.StatusOK, "needs attention", "will expire")
}

func TestAHiddenCopyDoesNotReopenItsDispute(t *testing.T) {
	f := start(t)
	thief, b := f.Approved(0), f.signIn(alex)
	fake, page := f.listed(thief, "fake")
	host, again := f.Approved(0).Game("host"), thief.Game("again")
	host.Host, again.Host = fake.Host, fake.Host
	b.Open(page).Submit("hide")
	_, err := host.Publish(t.Context())
	f.Check(err)
	f.Clock.Advance(30 * time.Second)
	for _, game := range []*gamesim.Game{fake, again} {
		_, err = game.Publish(t.Context())
		f.Want(protocol.CodeListingTaken, err)
		b.Open(home).Lacks("over a host key")
	}
}

func TestADismissedDisputeStaysDismissedWhileItGoesOn(t *testing.T) {
	f := start(t)
	holder, refused, _ := copied(f)
	b := f.signIn(alex)
	b.Open(disputesPath).Submit("dismiss").Want(http.StatusOK, "Dismissed the dispute")
	for range 30 {
		f.Clock.Advance(30 * time.Second)
		_, err := holder.Publish(t.Context())
		f.Check(err)
		_, err = refused.Publish(t.Context())
		f.Want(protocol.CodeListingTaken, err)
	}
	b.Open(home).Want(http.StatusOK, "dismiss dispute").Lacks("over a host key")
}
