package admin

import (
	"context"
	"net/http"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestSuspendingUnlistsAndResumingListsAgain(t *testing.T) {
	f, _ := startWithDiscord(t)
	o := f.Approved(0)
	game, _ := f.listed(o, "one")
	page := f.signIn(alex).open(publishersPath).want(http.StatusOK, "1 of 4").follow("Servers of "+string(o.Key.Public().ID())).
		submit("suspend", "reason=Fake counts").want(http.StatusOK, "Suspended "+string(o.ID), "this master suspended 4 Fake counts", "1 live and 0 listed")
	_, err := game.Publish(t.Context())
	f.Want(protocol.CodePublisherSuspended, err)
	if page.submit("resume").want(http.StatusOK, "Resumed "+string(o.ID)); len(f.Listed()) != 1 {
		t.Error("the server is not listed again")
	}
}

func TestTheQuotaAndTheNameCanBeChanged(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	f.signIn(alex).open(publishersPath+"/"+string(o.ID)).
		submit("quota", "quota=9").want(http.StatusOK, "with a quota of 9").
		submit("quota").want(http.StatusOK, "is 9 already").
		submit("rename", "name=Gulch Club").want(http.StatusOK, "Renamed "+string(o.ID)+" to Gulch Club")
	if p, _ := f.Registry.Publisher(t.Context(), o.ID); p.Name != "Gulch Club" || f.Registry.Standing(p).Quota != 9 {
		t.Errorf("the publisher is %+v", p)
	}
}

func TestRevokingAsksFirst(t *testing.T) {
	for action, refusal := range map[string]protocol.Code{"revoke": protocol.CodePublisherRevoked, "revoke-key": protocol.CodeKeyRevoked} {
		f, _ := startWithDiscord(t)
		o := f.Approved(0)
		game, _ := f.listed(o, "one")
		asked := f.signIn(alex).open(publishersPath+"/"+string(o.ID)).
			submit(action, "reason=Leaked", "key="+string(o.Key.Public().ID())).want(http.StatusOK, "for good?", "can't be undone")
		if len(f.Listed()) != 1 {
			t.Fatalf("%s acted before its answer", action)
		}
		asked.submit(action).want(http.StatusOK, "Revoked ", "Leaked")
		_, err := game.Publish(t.Context())
		f.Want(refusal, err)
	}
}

func TestOnePublishersPageDoesNotRevokeAnothersKey(t *testing.T) {
	f := start(t)
	o, other := f.Approved(0), f.Approved(0)
	f.signIn(alex).open(publishersPath+"/"+string(o.ID)).
		submit("revoke-key", "key="+string(other.Key.Public().ID()), "confirmed=yes").want(http.StatusBadRequest, "one of this publisher's")
	f.listed(other, "one")
}

func TestAStalePageOverrulesNobody(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	game, server := f.listed(o, "one")
	b := f.signIn(alex)
	publisherPage, serverPage := b.open(publishersPath+"/"+string(o.ID)), b.open(server)
	asked := publisherPage.submit("revoke")
	_, err := f.Registry.SetQuota(t.Context(), sam, o.ID, 8)
	f.Check(err)
	_, err = f.Servers.SetHidden(t.Context(), sam, f.Ref(game.ID()), true, "Sam's reason")
	f.Check(err)

	f.Spy.Drain()
	const stale = "has changed since you opened the page"
	fresh := publisherPage.submit("quota", "quota=6").want(http.StatusConflict, stale, "with a quota of 8")
	asked.submit("revoke").want(http.StatusConflict, stale)
	serverPage.submit("hide", "reason=My reason").want(http.StatusConflict, stale, "Sam's reason", "My reason")
	if f.wrote() {
		t.Error("a stale page wrote to the store")
	}
	fresh.submit("quota").want(http.StatusOK, "with a quota of 6")
}

func TestAPublisherCannotKeepItsPageStale(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	page := f.signIn(alex).open(publishersPath + "/" + string(o.ID))
	f.Check(f.Registry.AddKeyBy(t.Context(), o.Key.Public(), o.ID, protocol.GenerateKey().Public()))
	f.listed(o, "one")
	page.submit("suspend").want(http.StatusOK, "Suspended")
}

func TestAPublishersPageShowsEachMastersWord(t *testing.T) {
	peer, stranger := protocol.GenerateKey().Public(), protocol.GenerateKey().Public()
	f := start(t, "PEERS=https://peer.test "+peer.String())
	put(f, registry.PublisherKey("p_far"), registry.Publisher{ID: "p_far", Name: "Far away", Origin: peer.ID(), Words: []registry.Word{
		{Source: peer.ID(), Status: protocol.Suspended, Quota: 7}, {Source: stranger.ID(), Status: protocol.Revoked},
	}})
	f.signIn(alex).open(publishersPath+"?show=suspended").follow("Far away").
		want(http.StatusOK, "peer.test suspended 7", "master "+string(stranger.ID())+" not trusted revoked").lacks("Rename").
		submit("suspend").submit("resume").want(http.StatusOK, "It stays suspended, on the word of master "+string(peer.ID()))
}

func TestAFailureOfTheStoreIsNoSuccessAndKeepsWhatWasTyped(t *testing.T) {
	f := start(t)
	page := f.signIn(alex).open(publishersPath + "/" + string(f.Approved(0).ID))
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if call.Method == storetest.Commit {
			return storetest.ErrInjected
		}
		return proceed()
	})
	page.submit("suspend", "reason=Fake counts").want(http.StatusInternalServerError, "The audit trail shows whether", "Fake counts").lacks("injected")
}
