package links_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

func TestAPlayerUnlinksOneKeyAndThenDeletesEverything(t *testing.T) {
	f := newFixture(t, "PUBLIC_URL=https://master.test/halo")
	first, second, b := f.game(), f.game(), f.browser()
	b.link(first)
	b.link(second)
	firstID, secondID := string(first.Key.Public().ID()), string(second.Key.Public().ID())
	manage := b.signIn().Want(http.StatusOK, "nelly", firstID, secondID).Submit("unlink", "key="+firstID).
		Want(http.StatusOK, "not linked any more")
	f.wantPass(first, protocol.CodeNotLinked)
	f.wantPass(second, "")

	manage.Submit("delete").Want(http.StatusOK, "Your data is deleted", "Sign in with Discord")
	f.wantPass(second, protocol.CodeNotLinked)
	if f.Holds("nelly") || f.Holds(nelly.String()) || f.Holds(second.Key.Public().String()) {
		t.Error("something of the player is still stored")
	}
}

func TestAPlayerWithNoLinkCanDeleteTheirAlert(t *testing.T) {
	f := newFixture(t)
	_, err := f.Players().SetAlert(t.Context(), nelly, 12)
	f.Check(err)
	f.browser().signIn().Want(http.StatusOK, "players reaches 12").Submit("delete").Want(http.StatusOK, "Your data is deleted")
	if f.Holds(nelly.String()) {
		t.Error("the player's id is still stored")
	}
}

func TestDeletingOnesDataDoesNotLiftARevocation(t *testing.T) {
	f := newFixture(t)
	game, b := f.game(), f.browser()
	b.link(game)
	_, err := f.Players().Revoke(t.Context(), mastertest.Admin, nelly, "Ban evasion")
	f.Check(err)
	b.signIn().Want(http.StatusOK, "Ban evasion").Submit("delete").Want(http.StatusOK, "The revocation stays")
	f.wantPass(game, protocol.CodeLinkRevoked)
	b.link(f.game()).Want(http.StatusForbidden, "Ban evasion")
	if f.Holds("nelly") {
		t.Error("the name is still stored")
	}
}

func TestAFormActsOnlyWithItsOwnLiveSessionAndOnItsOwnKeys(t *testing.T) {
	f := newFixture(t)
	game, own, other := f.game(), f.browser(), f.browser()
	own.link(game)
	manage := own.signIn()
	f.discord.SignIn(discordtest.Account{ID: "7", Username: "other"})
	other.link(f.game())
	others := other.signIn().Submit("unlink", "key="+string(game.Key.Public().ID()))
	refused := func(b browser, token string) {
		t.Helper()
		for _, action := range []string{"unlink", "delete"} {
			form := url.Values{"key": {string(game.Key.Public().ID())}, "token": {token}}
			b.Send(http.MethodPost, manage.Resolve(action).String(), form).Want(http.StatusForbidden, "nothing was changed")
		}
	}
	refused(own, "")
	refused(own, formToken(others))
	refused(f.browser(), formToken(manage))

	cookies := other.Client.Jar.Cookies(others.Request.URL)
	others.Submit("signout").Want(http.StatusOK, "You are signed out")
	other.Client.Jar.SetCookies(others.Request.URL, cookies)
	refused(other, formToken(others))

	f.Clock.Advance(players.SessionTTL)
	refused(own, formToken(manage))
	f.wantPass(game, "")
}
