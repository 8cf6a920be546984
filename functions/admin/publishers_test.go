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
	page := f.signIn(alex).Open(publishersPath).Want(http.StatusOK, "1 of 4").
		Follow("Servers of "+string(o.Key.Public().ID())).
		Submit("suspend", "reason=Fake counts").
		Want(http.StatusOK, "Suspended "+string(o.ID), "this master suspended 4 Fake counts", "1 live and 0 listed")
	_, err := game.Publish(t.Context())
	f.Want(protocol.CodePublisherSuspended, err)
	page.Submit("resume").Want(http.StatusOK, "Resumed "+string(o.ID))
	if len(f.Listed()) != 1 {
		t.Error("the server is not listed again")
	}
}

func TestTheQuotaAndTheNameCanBeChanged(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	f.signIn(alex).Open(publishersPath+"/"+string(o.ID)).
		Submit("quota", "quota=9").Want(http.StatusOK, "with a quota of 9").
		Submit("quota").Want(http.StatusOK, "is 9 already").
		Submit("rename", "name=Gulch Club").Want(http.StatusOK, "Renamed "+string(o.ID)+" to Gulch Club")
	if p, _ := f.Registry.Publisher(t.Context(), o.ID); p.Name != "Gulch Club" || f.Registry.Standing(p).Quota != 9 {
		t.Errorf("the publisher is %+v", p)
	}
}

func TestRevokingAsksFirst(t *testing.T) {
	for action, refusal := range map[string]protocol.Code{"revoke": protocol.CodePublisherRevoked,
		"revoke-key": protocol.CodeKeyRevoked} {
		f, _ := startWithDiscord(t)
		o := f.Approved(0)
		game, _ := f.listed(o, "one")
		asked := f.signIn(alex).Open(publishersPath+"/"+string(o.ID)).
			Submit(action, "reason=Leaked", "key="+string(o.Key.Public().ID())).
			Want(http.StatusOK, "for good?", "can't be undone")
		if len(f.Listed()) != 1 {
			t.Fatalf("%s acted before its answer", action)
		}
		asked.Submit(action).Want(http.StatusOK, "Revoked ", "Leaked")
		_, err := game.Publish(t.Context())
		f.Want(refusal, err)
	}
}

func TestOnePublishersPageDoesNotRevokeAnothersKey(t *testing.T) {
	f := start(t)
	o, other := f.Approved(0), f.Approved(0)
	f.signIn(alex).Open(publishersPath+"/"+string(o.ID)).
		Submit("revoke-key", "key="+string(other.Key.Public().ID()), "confirmed=yes").
		Want(http.StatusBadRequest, "one of this publisher's")
	f.listed(other, "one")
}

func TestAStalePageOverrulesNobody(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	game, server := f.listed(o, "one")
	b := f.signIn(alex)
	publisherPage, serverPage := b.Open(publishersPath+"/"+string(o.ID)), b.Open(server)
	asked := publisherPage.Submit("revoke")
	_, err := f.Registry.SetQuota(t.Context(), sam, o.ID, 8)
	f.Check(err)
	_, err = f.Servers.Hide(t.Context(), sam, f.Ref(game.ID()), "Sam's reason", 0)
	f.Check(err)

	f.Spy.Drain()
	const stale = "has changed since you opened the page"
	fresh := publisherPage.Submit("quota", "quota=6").Want(http.StatusConflict, stale, "with a quota of 8")
	asked.Submit("revoke").Want(http.StatusConflict, stale)
	serverPage.Submit("hide", "reason=My reason").Want(http.StatusConflict, stale, "Sam's reason", "My reason")
	if f.wrote() {
		t.Error("a stale page wrote to the store")
	}
	fresh.Submit("quota").Want(http.StatusOK, "with a quota of 6")
}

func TestAPublisherCannotKeepItsPageStale(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	page := f.signIn(alex).Open(publishersPath + "/" + string(o.ID))
	f.Check(f.Registry.AddKeyBy(t.Context(), o.Key.Public(), o.ID, protocol.GenerateKey().Public()))
	f.listed(o, "one")
	page.Submit("suspend").Want(http.StatusOK, "Suspended")
}

func TestAPublishersPageShowsEachMastersWord(t *testing.T) {
	peer, stranger := protocol.GenerateKey().Public(), protocol.GenerateKey().Public()
	f := start(t, "PEERS=https://peer.test "+peer.String())
	put(f, registry.PublisherKey("p_far"),
		registry.Publisher{ID: "p_far", Name: "Far away", Origin: peer.ID(), Words: []registry.Word{
			{Source: peer.ID(), Status: protocol.Suspended, Quota: 7}, {Source: stranger.ID(), Status: protocol.Revoked},
		}})
	f.signIn(alex).Open(publishersPath+"?show=suspended").Follow("Far away").
		Want(http.StatusOK, "peer.test suspended 7", "master "+string(stranger.ID())+" not trusted revoked").
		Lacks("Rename").
		Submit("suspend").Submit("resume").
		Want(http.StatusOK, "It stays suspended, because master "+string(peer.ID()))
}

func TestAFailureOfTheStoreIsNoSuccessAndKeepsWhatWasTyped(t *testing.T) {
	f := start(t)
	page := f.signIn(alex).Open(publishersPath + "/" + string(f.Approved(0).ID))
	f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		if call.Method == storetest.Commit {
			return storetest.ErrInjected
		}
		return proceed()
	})
	page.Submit("suspend", "reason=Fake counts").
		Want(http.StatusInternalServerError, "The audit trail shows whether", "Fake counts").Lacks("injected")
}
