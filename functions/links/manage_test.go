package links_test

import (
	"net/http"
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
	manage := b.signIn().want(http.StatusOK, "nelly", firstID, secondID).submit("unlink", "key="+firstID).want(http.StatusOK, "not linked any more")
	f.wantPass(first, protocol.CodeNotLinked)
	f.wantPass(second, "")

	manage.submit("delete", "").want(http.StatusOK, "Your data is deleted", "Sign in with Discord")
	if f.wantPass(second, protocol.CodeNotLinked); f.Holds("nelly") || f.Holds(nelly.String()) || f.Holds(second.Key.Public().String()) {
		t.Error("something of the player is still stored")
	}
}

func TestDeletingOnesDataDoesNotLiftARevocation(t *testing.T) {
	f := newFixture(t)
	game, b := f.game(), f.browser()
	b.link(game)
	_, err := f.Links().Revoke(t.Context(), mastertest.Admin, nelly, "Ban evasion")
	f.Check(err)
	b.signIn().want(http.StatusOK, "Ban evasion").submit("delete", "").want(http.StatusOK, "The revocation stays")
	f.wantPass(game, protocol.CodeLinkRevoked)
	b.link(f.game()).want(http.StatusForbidden, "Ban evasion")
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
	others := other.signIn().submit("unlink", "key="+string(game.Key.Public().ID()))
	refused := func(b *browser, token string) {
		t.Helper()
		for _, action := range []string{"unlink", "delete"} {
			b.send(http.MethodPost, manage.resolve(action), "key="+string(game.Key.Public().ID())+"&token="+token).want(http.StatusForbidden, "nothing was changed")
		}
	}
	refused(own, "")
	refused(own, others.token())
	refused(f.browser(), manage.token())

	cookies := other.http.Jar.Cookies(others.url)
	others.submit("signout", "").want(http.StatusOK, "You are signed out")
	other.http.Jar.SetCookies(others.url, cookies)
	refused(other, others.token())

	f.Clock.Advance(players.SessionLife)
	refused(own, manage.token())
	f.wantPass(game, "")
}
